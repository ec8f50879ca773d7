//! Traces the outcome of TCP connects in the kernel.
