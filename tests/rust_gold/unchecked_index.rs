use std::io::{BufRead, Read};

pub fn inclusive_test_bad(values: &[u8], i: usize) -> u8 {
    if i > values.len() {
        return 0;
    }
    unsafe { *values.get_unchecked(i) } // expect: unchecked-index
}
pub fn inclusive_test_ok(values: &[u8], i: usize) -> u8 {
    if i >= values.len() {
        return 0;
    }
    unsafe { *values.get_unchecked(i) }
}

pub fn inclusive_loop_bad(values: &[u64]) -> u64 {
    let mut mixed = 0;
    for i in 0..=values.len() {
        mixed ^= unsafe { *values.get_unchecked(i) }; // expect: unchecked-index
    }
    mixed
}
pub fn inclusive_loop_ok(values: &[u64]) -> u64 {
    let mut mixed = 0;
    for i in 0..values.len() {
        mixed ^= unsafe { *values.get_unchecked(i) };
    }
    mixed
}

pub fn other_slice_bad(left: &[f32], right: &[f32]) -> f32 {
    let mut sum = 0.0;
    for i in 0..left.len() {
        sum += left[i] * unsafe { right.get_unchecked(i) }; // expect: unchecked-index
    }
    sum
}
pub fn other_slice_ok(left: &[f32], right: &[f32]) -> f32 {
    assert_eq!(left.len(), right.len());
    let mut sum = 0.0;
    for i in 0..left.len() {
        sum += left[i] * unsafe { right.get_unchecked(i) };
    }
    sum
}

pub fn word_bad(bytes: &[u8], at: usize) -> Option<u32> {
    if at >= bytes.len() {
        return None;
    }
    Some(unsafe { bytes.as_ptr().add(at).cast::<u32>().read_unaligned() }) // expect: unchecked-index
}
pub fn word_ok(bytes: &[u8], at: usize) -> Option<u32> {
    if at.checked_add(4)? > bytes.len() {
        return None;
    }
    Some(unsafe { bytes.as_ptr().add(at).cast::<u32>().read_unaligned() })
}

pub fn window_bad(bytes: &[u8], start: usize, count: usize) -> &[u8] {
    assert!(start <= bytes.len() && count <= bytes.len());
    unsafe { std::slice::from_raw_parts(bytes.as_ptr().add(start), count) } // expect: unchecked-index
}
pub fn window_ok(bytes: &[u8], start: usize, count: usize) -> &[u8] {
    assert!(start <= bytes.len() && count <= bytes.len() - start);
    unsafe { std::slice::from_raw_parts(bytes.as_ptr().add(start), count) }
}

fn past_array_bad() -> i32 {
    let table = [1, 2, 3, 4];
    unsafe { *table.as_ptr().add(4) } // expect: unchecked-index
}
fn past_array_ok() -> i32 {
    let table = [1, 2, 3, 4];
    unsafe { *table.as_ptr().add(3) }
}

fn last_bad(names: &[String]) -> &str {
    &names[names.len()] // expect: unchecked-index
}
fn last_ok(names: &[String]) -> &str {
    &names[names.len() - 1]
}

fn neighbours_bad(values: &Vec<i32>) -> bool {
    for i in 0..values.len() {
        if values[i] > values[i + 1] { // expect: unchecked-index
            return false;
        }
    }
    true
}
fn neighbours_ok(values: &Vec<i32>) -> bool {
    for i in 1..values.len() {
        if values[i - 1] > values[i] {
            return false;
        }
    }
    true
}

pub struct Grid {
    cells: Vec<u8>,
}
impl Grid {
    pub fn cell_bad(&self, i: usize) -> Option<u8> {
        if i <= self.cells.len() {
            return Some(self.cells[i]); // expect: unchecked-index
        }
        None
    }
    pub fn cell_ok(&self, i: usize) -> Option<u8> {
        if i < self.cells.len() {
            return Some(self.cells[i]);
        }
        None
    }
    pub fn hashed_bad(&self, hash: usize) -> u8 {
        if self.cells.len() + 1 < hash {
            return 0;
        }
        unsafe { *self.cells.get_unchecked(hash) } // expect: unchecked-index
    }
    pub fn hashed_ok(&self, hash: usize) -> u8 {
        // Every grid has at least 64 cells.
        unsafe { *self.cells.get_unchecked(hash & 63) }
    }
}

fn chosen_bad() -> &'static str {
    let mut line = String::new();
    std::io::stdin().lock().read_line(&mut line).unwrap();
    let day: usize = line.trim().parse().unwrap();
    ["mon", "tue", "wed"][day] // expect: unchecked-index
}
fn chosen_ok() -> &'static str {
    let mut line = String::new();
    std::io::stdin().lock().read_line(&mut line).unwrap();
    let day: usize = line.trim().parse().unwrap();
    if !(0..3).contains(&day) {
        return "";
    }
    ["mon", "tue", "wed"][day]
}

fn first_argument_bad() -> String {
    let arguments: Vec<String> = std::env::args().collect();
    arguments[1].clone() // expect: unchecked-index
}
fn first_argument_ok() -> String {
    let arguments: Vec<String> = std::env::args().collect();
    if arguments.len() < 2 {
        eprintln!("usage: {} FILE", arguments[0]);
        std::process::exit(2);
    }
    arguments[1].clone()
}

fn framed_bad(peer: &mut std::net::TcpStream) -> std::io::Result<Vec<u8>> {
    let mut packet = [0u8; 64];
    peer.read_exact(&mut packet)?;
    let length = packet[0] as usize;
    Ok(packet[1..1 + length].to_vec()) // expect: unchecked-index
}
fn framed_ok(peer: &mut std::net::TcpStream) -> std::io::Result<Vec<u8>> {
    let mut packet = [0u8; 64];
    let received = peer.read(&mut packet)?;
    let length = (packet[..received].len()).min(packet[0] as usize).min(63);
    Ok(packet[1..1 + length].to_vec())
}

fn digits_bad(mut n: u32, text: &mut [u8; 11]) {
    let mut at = text.len() as isize - 12;
    unsafe { *text.as_mut_ptr().offset(at) = n as u8 }; // expect: unchecked-index
}
fn digits_ok(mut n: u32, text: &mut [u8; 11]) {
    let mut at = text.len() as isize;
    while n >= 10000 {
        n /= 10000;
        at -= 4;
        unsafe { *text.as_mut_ptr().offset(at) = n as u8 };
    }
    if n >= 100 {
        at -= 2;
        unsafe { *text.as_mut_ptr().offset(at) = n as u8 };
    }
    unsafe { *text.as_mut_ptr().offset(at - 1) = n as u8 };
}

pub struct Raw<T> {
    items: *const T,
    len: usize,
}
impl<T> Raw<T> {
    pub fn get_bad(&self, i: usize) -> Option<&T> {
        if i > self.len {
            return None;
        }
        Some(unsafe { &*self.items.add(i) }) // expect: unchecked-index
    }
    pub fn get_ok(&self, i: usize) -> Option<&T> {
        if i >= self.len {
            return None;
        }
        Some(unsafe { &*self.items.add(i) })
    }
}

fn fixed_bad() -> i32 {
    let values = vec![1, 2, 3];
    values[3] // expect: unchecked-index
}
fn fixed_ok(limit: usize) {
    if limit > 100 {
        [(); 0][limit] // panics on purpose, as a `const fn` once had to
    }
}
