#[inline(never)]
fn leak_vector() {
    std::hint::black_box(vec![1u8; 123_456]).leak();
}

#[inline(never)]
fn grow_and_drop() {
    let mut numbers = Vec::new();
    for number in 0..100_000u64 {
        std::hint::black_box(&mut numbers).push(number);
    }
}

fn main() {
    leak_vector();
    grow_and_drop();
}
