//! The locks under test, and the [`protocol`] by which the harness drives them.
//!
//! [`worker`] runs the drivers that are written here. [`peers`] builds those of other libraries, from
//! the sources in the folders beside this one.

pub mod peers;
pub mod protocol;
pub mod worker;
