//! Tests of the library through its documented API, on scratch files. None of them starts a run.

mod audit;
mod calls;
mod envelope;
mod fixture;
mod released;
mod trust;
mod why;
