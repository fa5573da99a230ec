//! Helpers that build JSON values.

use serde_json::Value;

/// Removes an object's null fields, so that an optional field can be written as an `Option`.
pub fn without_nulls(mut object: Value) -> Value {
    if let Some(fields) = object.as_object_mut() {
        fields.retain(|_, value| !value.is_null());
    }
    object
}
