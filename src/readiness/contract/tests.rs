use super::*;
use crate::error::{ErrorCode, ErrorKind};

const BEFORE: &str = "2026-03-01T10:00:04Z";
const SAME_SECOND: &str = "2026-03-01T10:00:05Z";

/// A fulfilled object, with `changes` merged in.
fn object(changes: Value) -> Value {
    let mut object = json!({
        "metadata": {"generation": 2, "annotations": {TIMESTAMP: "2026-03-01T10:00:05.9Z"}},
        "status": {
            "observedGeneration": 2,
            "lastOperation": {"type": "Reconcile", "state": "Succeeded", "lastUpdateTime": SAME_SECOND},
        },
    });
    json_patch::merge(&mut object, &changes);
    object
}

fn failing(state: &str, at: &str, description: &str, codes: &[&str]) -> Value {
    object(json!({"status": {
        "lastOperation": {"state": state, "lastUpdateTime": at},
        "lastError": {"description": description, "codes": codes, "lastUpdateTime": at},
    }}))
}

#[test]
fn ready_takes_every_part_of_the_contract() {
    assert_eq!(assess(&object(json!({}))), Verdict::Done);
    assert_eq!(assess(&object(json!({"metadata": {"annotations": null}}))), Verdict::Done);
    for (changes, reason, asks_again) in [
        (json!({"metadata": {"generation": 3}}), "its controller has not seen generation 3 yet", true),
        (
            json!({"metadata": {"annotations": {OPERATION: "reconcile"}}}),
            "its controller has not picked up the reconcile request yet",
            false,
        ),
        (
            json!({"metadata": {"annotations": {TIMESTAMP: "noon"}}}),
            "its annotation gardener.cloud/timestamp is not a time",
            true,
        ),
        (json!({"metadata": {"deletionTimestamp": BEFORE}}), "it is being deleted", false),
        (json!({"status": null}), "its controller has not reported yet", false),
        (json!({"status": {"lastError": {"description": "oops"}}}), "last error: oops", true),
        (json!({"status": {"lastOperation": {"state": "Aborted"}}}), "Reconcile Aborted", true),
        (
            json!({"status": {"lastOperation": {"lastUpdateTime": BEFORE}}}),
            "its last operation is older than the request",
            true,
        ),
        (
            json!({"status": {"lastOperation": {"state": "Processing", "progress": 40, "description": "subnets"}}}),
            "Reconcile Processing (40%): subnets",
            false,
        ),
    ] {
        let object = object(changes);
        assert_eq!((assess(&object), needs_request(&object)), (Verdict::pending(reason), asks_again));
    }
}

#[test]
fn only_an_incurable_error_for_this_request_ends_the_wait() {
    let quota = &["ERR_INFRA_QUOTA_EXCEEDED"];
    let fails = |object: &Value| matches!(assess(object), Verdict::Failed(_));
    assert!(fails(&failing("Error", SAME_SECOND, "no", quota)));
    assert!(fails(&failing("Error", SAME_SECOND, "AccessDenied", &[])));
    assert!(fails(&failing("Failed", SAME_SECOND, "gave up", &[])));
    assert!(!fails(&failing("Error", BEFORE, "no", quota)));
    assert!(!fails(&failing("Processing", SAME_SECOND, "no", quota)));
    assert!(!fails(&failing("Error", SAME_SECOND, "connection reset", &[])));
    assert!(!fails(&failing("Error", SAME_SECOND, "AccessDenied", &["ERR_RETRYABLE_INFRA_DEPENDENCIES"])));
}

#[test]
fn codes_are_recognised_in_the_text() {
    for (description, code, retryable) in [
        ("api error AuthFailure: bad key", Some(ErrorCode::Unauthenticated), false),
        ("UnauthorizedOperation: ec2:CreateVpc", Some(ErrorCode::Unauthorized), false),
        ("Quota 'CPUS' exceeded. Limit: 24", Some(ErrorCode::QuotaExceeded), false),
        ("can't create it: VpcLimitExceeded", Some(ErrorCode::QuotaExceeded), false),
        ("RequestLimitExceeded", Some(ErrorCode::RateLimitsExceeded), true),
        ("DependencyViolation: the subnet is in use", Some(ErrorCode::Dependencies), false),
        ("ZONE_RESOURCE_POOL_EXHAUSTED", Some(ErrorCode::ResourcesDepleted), true),
        ("InvalidParameterValue: cidr", Some(ErrorCode::Configuration), false),
        ("task failed with ERR_PROBLEMATIC_WEBHOOK", Some(ErrorCode::ProblematicWebhook), false),
        ("context deadline exceeded", None, true),
    ] {
        let error = classify(Error::new(ErrorKind::Failed, ""), [&failing("Error", BEFORE, description, &[])]);
        assert_eq!((error.codes(), error.is_retryable()), (code.as_slice(), retryable), "{description}");
    }
}

#[test]
fn our_own_request_is_answered_by_any_later_operation() {
    let mut object = object(json!({}));
    for (key, value) in reconcile_request(Some(&object)).into_iter().filter(|(key, _)| *key != OPERATION) {
        object["metadata"]["annotations"][key] = value.into();
    }
    assert_eq!(assess(&object), Verdict::pending("its last operation is older than the request"));
    object["status"]["lastOperation"]["lastUpdateTime"] = "2026-03-01T10:00:06Z".into();
    assert_eq!(assess(&object), Verdict::Done);

    object["metadata"]["annotations"][TIMESTAMP] = "2026-03-01T11:00:00Z".into();
    assert_eq!(assess(&object), Verdict::pending("its last operation is older than the request"));
}
