//! Not every exporter escapes a line break in a label, so that is done here.

use std::sync::Arc;

use ::metrics::SharedString;

use crate::engine::error::text::{escaped, is_control};

pub(super) fn label(name: &'static str) -> SharedString {
    escaped(name).into()
}

pub(super) fn shared_label(name: &Arc<str>) -> SharedString {
    if name.contains(is_control) {
        escaped(name).into_owned().into()
    } else {
        name.clone().into()
    }
}
