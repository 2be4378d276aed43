//! Marks scopes in CPU programs and records them for `sqtt`.
