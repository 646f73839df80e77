//! `hardpan prove`.

pub mod cards;
mod decks;
mod serve;
