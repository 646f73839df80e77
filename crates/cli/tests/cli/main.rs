//! Tests of the `hardpan` command, from outside, on scratch files.
//!
//! `.ci/test` installs the programs that they need. Under root, most of them run twice: as root, and
//! as an ordinary user.

mod adopt;
mod calls;
mod fixture;
mod flow;
mod formats;
mod gate;
mod history;
mod hosts;
mod join;
mod machine;
mod manual;
mod network;
mod parts;
mod prove;
mod run;
mod secrets;
mod widening;
