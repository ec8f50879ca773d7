//! Turns logs, in any form that people have them, into records.
