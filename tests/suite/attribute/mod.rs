//! What the attribute accepts, and that it leaves a function's meaning as it was.

mod answered_hazards;
mod arguments;
mod beside_other_attributes;
mod defaults_of_an_impl;
mod fields;
mod harmless_arguments;
mod hygiene;
mod kinds_of_function;
mod lints;
mod retrying_blocks;
mod returned_futures;
mod unchanged_meaning;
