// Leaks through Rust's standard library. The test finds each leak's line by its comment.
use std::collections::HashMap;
use std::{mem, ptr};

// Keeps the compiler from removing the allocation.
fn lose<T>(value: T) {
    mem::forget(unsafe { ptr::read_volatile(&value) });
    mem::forget(value);
}

struct Label(usize);

// The user's type with a standard trait.
impl Clone for Label {
    #[inline(never)]
    fn clone(&self) -> Label {
        lose(vec![0u8; self.0]); // clone
        Label(self.0)
    }
}

trait Stock {
    fn restock(&self);
}

// A standard type with the user's trait.
impl Stock for String {
    #[inline(never)]
    fn restock(&self) {
        lose(self.repeat(100)); // restock
    }
}

#[inline(never)]
fn index(count: usize) {
    lose(HashMap::<u8, u8>::with_capacity(count)); // index
}

// `into` is the standard library's, although its v0 symbol names the user's type.
#[inline(never)]
fn pack(label: Label) {
    lose::<Box<Label>>(label.into()); // pack
}

fn main() {
    // Several times, since a stale pointer on the stack may keep the last blocks reachable.
    for count in 100..110 {
        index(count);
        pack(Label(count).clone());
        count.to_string().restock();
    }
}
