//! The types of everything that hardpan publishes as JSON.
