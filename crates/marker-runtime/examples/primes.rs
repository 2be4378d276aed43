//! Counts primes on two threads. Run it under `sqtt record`, then read the capture with `sqtt report`.

use marker_runtime::{point, scope};

fn is_prime(number: u32) -> bool {
    scope!("is_prime");
    number > 1 && (2..=number.isqrt()).all(|divisor| !number.is_multiple_of(divisor))
}

fn count_primes(range: std::ops::Range<u32>) -> usize {
    scope!("count_primes");
    let count = range.filter(|&number| is_prime(number)).count();
    point!("found", count as u32);
    count
}

fn main() {
    let upper = std::thread::spawn(|| count_primes(5_000..10_000));
    let total = count_primes(0..5_000) + upper.join().expect("counting does not panic");
    println!("{total} primes below 10000");
}
