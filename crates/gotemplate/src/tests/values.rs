use serde_json::json;

use crate::{List, Map, Str, Value};

#[test]
fn json_numbers_take_the_type_that_go_gives_them() {
    let json = json!([1, 1.5]);
    let types = |value: Value| value.as_list().unwrap().iter().map(Value::type_name).collect::<Vec<_>>();
    assert_eq!(types(Value::from_json(&json)), ["float64", "float64"]);
    assert_eq!(types(Value::from_json_with_integers(&json)), ["int64", "float64"]);
    assert_eq!(Value::from_json(&json).to_json().unwrap(), json);
}

#[test]
fn json_has_null_for_nil_and_no_raw_bytes() {
    let values = vec![List::nil(List::ANY).into(), Map::nil().into(), Str::from_bytes(b"a\xff\xfe").into()];
    assert_eq!(Value::from(values).to_json().unwrap(), json!([null, null, "a\u{fffd}\u{fffd}"]));
    assert!(Value::Float(f64::NAN).to_json().is_err());
}

#[test]
fn a_deep_copy_is_equal_and_shares_no_map() {
    let inner = Map::new();
    let original = Value::from(vec![inner.clone().into()]);
    let copy = original.deep_copy().unwrap();
    assert!(copy.deep_equal(&original).unwrap());
    inner.insert("key", true);
    assert!(!copy.deep_equal(&original).unwrap());
}

#[test]
fn deep_equality_tells_types_apart() {
    assert!(!Value::Int(1).deep_equal(&Value::Int64(1)).unwrap());
    assert!(!Value::from(List::of_strings(["a"])).deep_equal(&vec!["a".into()].into()).unwrap());
}
