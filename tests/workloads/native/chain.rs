//! Spins in main > work::outer > work::Spinner::leaf.

mod work {
    pub struct Spinner(pub u64);

    impl Spinner {
        #[inline(never)]
        pub fn leaf(&mut self) {
            for _ in 0..300_000_000u64 {
                let value = unsafe { std::ptr::read_volatile(&self.0) };
                self.0 = value.wrapping_mul(31).wrapping_add(7);
            }
        }
    }

    #[inline(never)]
    pub fn outer() -> u64 {
        let mut spinner = Spinner(1);
        spinner.leaf();
        spinner.0
    }
}

fn main() {
    println!("{}", work::outer());
}
