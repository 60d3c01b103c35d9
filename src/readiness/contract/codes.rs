//! The causes that a controller gives for an error.

use serde_json::Value;

use crate::error::ErrorCode::{self, *};
use crate::readiness::fields::{items, text};

const NAMES: [(ErrorCode, &str); 11] = [
    (Unauthenticated, "ERR_INFRA_UNAUTHENTICATED"),
    (Unauthorized, "ERR_INFRA_UNAUTHORIZED"),
    (QuotaExceeded, "ERR_INFRA_QUOTA_EXCEEDED"),
    (RateLimitsExceeded, "ERR_INFRA_RATE_LIMITS_EXCEEDED"),
    (Dependencies, "ERR_INFRA_DEPENDENCIES"),
    (RetryableDependencies, "ERR_RETRYABLE_INFRA_DEPENDENCIES"),
    (ResourcesDepleted, "ERR_INFRA_RESOURCES_DEPLETED"),
    (CleanupClusterResources, "ERR_CLEANUP_CLUSTER_RESOURCES"),
    (Configuration, "ERR_CONFIGURATION_PROBLEM"),
    (RetryableConfiguration, "ERR_RETRYABLE_CONFIGURATION_PROBLEM"),
    (ProblematicWebhook, "ERR_PROBLEMATIC_WEBHOOK"),
];

/// Phrases from cloud providers' errors, in lower case and with only their letters. The first match wins. Temporary
/// causes come first, because "RequestLimitExceeded" is not a quota and a wrong guess that ends the wait is the worse
/// mistake.
const PHRASES: [(ErrorCode, &[&str]); 8] = [
    (RateLimitsExceeded, &["requestlimitexceeded", "ratelimit", "rateexceeded", "throttl", "toomanyrequests"]),
    (RetryableDependencies, &["retryableerror", "anotheroperationinprogress"]),
    (ResourcesDepleted, &["insufficientinstancecapacity", "resourcepoolexhausted", "skunotavailable", "outofstock"]),
    (QuotaExceeded, &["quotaexceeded", "exceededquota", "quotaexhausted", "insufficientquota", "limitexceeded"]),
    (
        Unauthenticated,
        &[
            "unauthenticated",
            "authfailure",
            "authenticationfailed",
            "invalidauthenticationtoken",
            "invalidaccesskeyid",
            "invalidclienttokenid",
            "invalidcredentials",
            "invalidgrant",
            "signaturedoesnotmatch",
        ],
    ),
    (Unauthorized, &["unauthorized", "notauthorized", "authorizationfailed", "accessdenied", "permissiondenied"]),
    (
        Dependencies,
        &[
            "dependencyviolation",
            "deleteconflict",
            "pendingverification",
            "optinrequired",
            "accessnotconfigured",
            "missingsubscriptionregistration",
            "inusesubnetcannotbedeleted",
            "isalreadybeingusedby",
        ],
    ),
    (Configuration, &["invalidparameter", "invalidsubnet", "invalidvpcrange", "invalidcidr", "invalidconfiguration"]),
];

/// The codes of the object's last error: those that it lists, or else what its description suggests.
pub(super) fn of(object: &Value) -> Vec<ErrorCode> {
    let error = &object["status"]["lastError"];
    match items(&error["codes"]) {
        [] => recognise(text(&error["description"])),
        listed => NAMES.iter().filter(|(_, name)| listed.iter().any(|it| it == name)).map(|(code, _)| *code).collect(),
    }
}

fn recognise(description: &str) -> Vec<ErrorCode> {
    let quoted: Vec<_> = NAMES.iter().filter(|(_, name)| description.contains(name)).map(|(code, _)| *code).collect();
    if !quoted.is_empty() {
        return quoted;
    }
    // Quoted names are left out, so that "Quota 'CPUS' exceeded" reads as a phrase too.
    let unquoted: String = description.split('\'').step_by(2).collect();
    let texts = [description, &unquoted].map(|text| text.to_lowercase().replace(|c: char| !c.is_alphabetic(), ""));
    let is_said = |phrase: &&str| texts.iter().any(|text| text.contains(phrase));
    PHRASES.iter().find(|(_, phrases)| phrases.iter().any(is_said)).map(|(code, _)| *code).into_iter().collect()
}

pub(super) fn name(code: ErrorCode) -> &'static str {
    NAMES.iter().find(|(known, _)| *known == code).map_or("", |(_, name)| name)
}

/// What a person has to do about a cause that no retry cures.
pub(super) fn remedy(code: ErrorCode) -> Option<&'static str> {
    match code {
        Unauthenticated => Some("give the controller valid credentials"),
        Unauthorized => Some("give the credentials the missing permission"),
        QuotaExceeded => Some("raise the quota or ask for less"),
        Dependencies => Some("remove the obstacle at the provider"),
        Configuration => Some("correct the configuration"),
        ProblematicWebhook => Some("correct the webhook"),
        _ => None,
    }
}
