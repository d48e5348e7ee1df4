//! Takes any self-describing format down to text and tables, so that a file goes through the same
//! parser as a string.

use std::collections::BTreeSet;
use std::fmt;

use serde::de::{self, Deserialize, Deserializer, MapAccess, SeqAccess, Visitor};

use crate::extensions::settings::error::{SettingsError, check_length};
use crate::extensions::settings::text::{Pair, normal_key, pairs};

const MERGE: &str = "YAML's merge key `<<` takes one table of settings here; write `<<: *name`";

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
            Self::Table(_) => Some(Err(SettingsError::about(
                key,
                "write a number or a string here, not a table",
            ))),
        };
        match self {
            Self::Nothing => Ok(Vec::new()),
            Self::Text(text) => pairs(text),
            Self::Table(entries) => entries.iter().filter_map(pair).collect(),
        }
    }

    /// A null, or a table of nothing but nulls, which is what a template with no values gives.
    pub(super) fn is_left_out(&self) -> bool {
        match self {
            Self::Nothing => true,
            Self::Text(_) => false,
            Self::Table(entries) => {
                !entries.is_empty()
                    && entries
                        .iter()
                        .all(|(_, value)| matches!(value, Self::Nothing))
            }
        }
    }

    /// The rest of a name that TOML has split at its dots, if this looks like that.
    pub(super) fn rest_of_name(&self) -> Option<String> {
        let Self::Table(entries) = self else {
            return None;
        };
        let (key, inner) = entries
            .iter()
            .find(|(_, value)| matches!(value, Self::Table(_)))?;
        Some(format!(
            ".{key}{}",
            inner.rest_of_name().unwrap_or_default()
        ))
    }

    pub(super) fn entries(&self, what: &str) -> Result<&[(String, Self)], SettingsError> {
        match self {
            Self::Nothing => Ok(&[]),
            Self::Text(text) => Err(SettingsError::about(
                text,
                &format!("write a table of {what}"),
            )),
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

    scalars_as_text!(
        visit_bool(bool),
        visit_i64(i64),
        visit_u64(u64),
        visit_f64(f64)
    );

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

    /// As the text that a string would have for it. The keys that take no list refuse that.
    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<Value, A::Error> {
        let mut text = String::new();
        while let Some(item) = list.next_element()? {
            let Value::Text(item) = item else {
                return Err(de::Error::custom(
                    "a list may only hold rates, such as \"10/s\"",
                ));
            };
            text = if text.is_empty() {
                item
            } else {
                format!("{text}, {item}")
            };
            check_length(&text).map_err(de::Error::custom)?;
        }
        Ok(Value::Text(format!("[{text}]")))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Value, A::Error> {
        let (mut entries, mut merged) = (Vec::new(), Vec::new());
        while let Some(key) = map.next_key::<String>()? {
            check_length(&key).map_err(de::Error::custom)?;
            match key.as_str() {
                // How serde_json hands over a number once any crate has switched on
                // `arbitrary_precision`.
                "$serde_json::private::Number" => return map.next_value(),
                "<<" => match map.next_value().map_err(|_| de::Error::custom(MERGE))? {
                    Value::Table(table) => merged.extend(table),
                    _ => return Err(de::Error::custom(MERGE)),
                },
                _ => entries.push((key, map.next_value()?)),
            }
        }
        let own: BTreeSet<_> = entries.iter().map(|(key, _)| normal_key(key)).collect();
        entries.extend(
            merged
                .into_iter()
                .filter(|(key, _)| !own.contains(&normal_key(key))),
        );
        Ok(Value::Table(entries))
    }
}
