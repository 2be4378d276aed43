//! Code objects made by the real compilers, held against those compilers' own tools.

mod amd;
mod containers;
mod damage;
mod intel;
mod names;
mod support;
