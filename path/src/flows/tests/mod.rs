//! The checks against the real kernel, between two network namespaces of the test's own.

mod kernel;
mod loss;
mod rig;
