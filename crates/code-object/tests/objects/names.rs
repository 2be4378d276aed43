use code_object::demangle;

#[test]
fn lambdas_and_literals_are_spelled_as_in_rocprofv3() {
    assert_eq!(
        demangle("_Z3runIZ4mainEUlfE_Lm2EEvT_"),
        "void run<main::{lambda(float)#1}, 2ul>(main::{lambda(float)#1})"
    );
}

#[test]
fn rust_symbols_lose_their_hash() {
    assert_eq!(demangle("_ZN4demo4work17h0123456789abcdefE"), "demo::work");
    assert_eq!(demangle("_RNvCs1234_4demo4work"), "demo::work");
}

#[test]
fn symbols_longer_than_the_runtime_takes_are_demangled() {
    let name = "n".repeat(3000);
    assert_eq!(demangle(&format!("_Z3000{name}i")), format!("{name}(int)"));
}

#[test]
fn other_names_are_unchanged() {
    for name in ["", "i", "_Z", "_Rocket", "_Zebra", "main"] {
        assert_eq!(demangle(name), name);
    }
}

#[test]
fn a_name_of_exponential_length_stays_mangled() {
    // Each parameter is a pair of the one before.
    let parameter = |index| format!("S_IS{0}_S{0}_E", char::from_digit(index, 36).unwrap().to_ascii_uppercase());
    let symbol = |count| format!("_Z1f1pIiiE{}", (0..count).map(parameter).collect::<String>());
    assert_eq!(demangle(&symbol(1)), "f(p<int, int>, p<p<int, int>, p<int, int> >)");
    assert_eq!(demangle(&symbol(36)), symbol(36));
}
