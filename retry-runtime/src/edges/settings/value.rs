//! Takes any self-describing format down to text and tables, so that a file goes through the same parser as a string.

use std::fmt;

use serde::de::{self, Deserialize, Deserializer, MapAccess, Visitor};

use super::{Pair, SettingsError, check_length, pairs};

pub(super) enum Value {
    /// A null, which counts as left out.
    Nothing,
    Text(String),
    Table(Vec<(String, Value)>),
}

impl Value {
    /// The options of a table, or of a string in the attribute's grammar.
    pub(super) fn pairs(&self) -> Result<Vec<Pair>, SettingsError> {
        let pair = |(key, value): &(String, Self)| match value {
            Self::Nothing => None,
            Self::Text(text) => Some(Ok(Pair::new(key, text))),
            Self::Table(_) => Some(Err(SettingsError::about(key, "write a number or a string here, not a table"))),
        };
        match self {
            Self::Nothing => Ok(Vec::new()),
            Self::Text(text) => pairs(text),
            Self::Table(entries) => entries.iter().filter_map(pair).collect(),
        }
    }

    pub(super) fn entries(&self, what: &str) -> Result<&[(String, Self)], SettingsError> {
        match self {
            Self::Nothing => Ok(&[]),
            Self::Text(text) => Err(SettingsError::about(text, &format!("write a table of {what}"))),
            Self::Table(entries) => Ok(entries),
        }
    }
}

impl<'de> Deserialize<'de> for Value {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(ValueVisitor)
    }
}

struct ValueVisitor;

macro_rules! scalars_as_text {
    ($($method:ident($scalar:ty)),*) => {$(
        fn $method<E: de::Error>(self, scalar: $scalar) -> Result<Value, E> {
            Ok(Value::Text(scalar.to_string()))
        }
    )*};
}

impl<'de> Visitor<'de> for ValueVisitor {
    type Value = Value;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a number, a string or a table")
    }

    scalars_as_text!(visit_bool(bool), visit_i64(i64), visit_u64(u64), visit_f64(f64));

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Value, E> {
        check_length(text).map_err(E::custom)?;
        Ok(Value::Text(text.to_owned()))
    }

    fn visit_unit<E: de::Error>(self) -> Result<Value, E> {
        Ok(Value::Nothing)
    }

    fn visit_none<E: de::Error>(self) -> Result<Value, E> {
        Ok(Value::Nothing)
    }

    fn visit_some<D: Deserializer<'de>>(self, deserializer: D) -> Result<Value, D::Error> {
        Value::deserialize(deserializer)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Value, A::Error> {
        let mut entries = Vec::new();
        while let Some(key) = map.next_key::<String>()? {
            check_length(&key).map_err(de::Error::custom)?;
            entries.push((key, map.next_value()?));
        }
        Ok(Value::Table(entries))
    }
}
