//! Statistics and metrics.

mod metrics;
mod observers_agree;
mod stats;
