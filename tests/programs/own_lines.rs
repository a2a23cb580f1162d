// Spins in an inlined method of a generic type, and prints "spin LINE" for the line that does it.
use std::hint::black_box;

mod engine {
    pub struct Wheel<T>(pub T);

    impl Wheel<u64> {
        #[inline(always)]
        pub fn spin(&mut self) -> u32 {
            let mut step = 0u64;
            while step < 100_000_000 { self.0 = (self.0 ^ step) * 3 + (self.0 >> 7); step += 1 } line!()
        }
    }

    #[inline(never)]
    pub fn run(wheel: &mut Wheel<u64>) -> u32 {
        wheel.spin()
    }
}

fn main() {
    let mut wheel = engine::Wheel(black_box(1));
    println!("spin {}", engine::run(&mut wheel));
    black_box(wheel.0);
}
