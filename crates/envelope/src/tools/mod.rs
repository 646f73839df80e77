//! `[tools]`: what may be called, and with which values.
//!
//! This reads and checks the declarations. The library judges each call against them.

mod declaration;
mod names;
mod parameter;
pub(crate) mod syntax;
mod template;

pub use self::declaration::{Declaration, Rate};
pub use self::names::{STATE, is_name};
pub use self::parameter::{Parameter, TextPattern, Type, compare_numbers};
pub use self::template::{Piece, Template};
