//! Tells people about incidents, in the tools that they use.
