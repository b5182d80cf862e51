use std::env;
use std::io::{self, BufRead, Read};

fn product_bad() -> u32 {
    let count: u32 = env::args().nth(1).unwrap().parse().unwrap();
    count * 4096 // expect: overflow
}
fn product_ok() -> Option<u32> {
    let count: u32 = env::args().nth(1)?.parse().ok()?;
    count.checked_mul(4096)
}

fn payload_bad(peer: &mut std::net::TcpStream) -> io::Result<Vec<u8>> {
    let mut header = [0; 4];
    peer.read_exact(&mut header)?;
    let length = u32::from_be_bytes(header) - 4; // expect: overflow
    Ok(vec![0; length as usize])
}
fn payload_ok(peer: &mut std::net::TcpStream) -> io::Result<Vec<u8>> {
    let mut header = [0; 4];
    peer.read_exact(&mut header)?;
    let length = u32::from_be_bytes(header);
    if length < 4 {
        return Err(io::ErrorKind::InvalidData.into());
    }
    Ok(vec![0; (length - 4) as usize])
}

fn total_bad() -> io::Result<i32> {
    let mut total = 0;
    for line in io::stdin().lock().lines() {
        total += line?.trim().parse::<i32>().unwrap_or(0); // expect: overflow
    }
    Ok(total)
}
fn total_ok() -> io::Result<i32> {
    let mut total = 0i32;
    for line in io::stdin().lock().lines() {
        total = total.saturating_add(line?.trim().parse().unwrap_or(0));
    }
    Ok(total)
}

fn counted_bad() -> u8 {
    let mut level: u8 = 250;
    for _ in 0..10 {
        level += 1; // expect: overflow
    }
    level
}
fn counted_ok() -> u8 {
    let mut level: u8 = 250;
    for _ in 0..5 {
        level += 1;
    }
    level
}

pub fn backwards_bad(have: u64, need: u64) -> u64 {
    if have < need {
        return have - need; // expect: overflow
    }
    0
}
pub fn backwards_ok(have: u64, need: u64) -> u64 {
    if have < need {
        return need - have;
    }
    0
}

fn empty_bad() -> usize {
    let values: Vec<u8> = Vec::new();
    values.len() - 1 // expect: overflow
}
fn empty_ok() -> usize {
    let values = vec![1u8];
    values.len() - 1
}

fn negated_bad() -> i16 {
    let offset: i16 = env::var("OFFSET").unwrap().parse().unwrap();
    -offset // expect: overflow
}
fn negated_ok() -> i32 {
    let offset: i16 = env::var("OFFSET").unwrap().parse().unwrap();
    -i32::from(offset)
}

pub fn nesting_bad() -> usize {
    let mut depth = 0;
    for _ in 0..2 {
        depth -= 1; // expect: overflow
    }
    depth
}
pub fn nesting_ok(text: &str) -> usize {
    assert!(text.starts_with('('));
    let mut depth = 0;
    for byte in text.bytes() {
        if byte == b'(' {
            depth += 1;
        } else if byte == b')' {
            depth -= 1;
            if depth == 0 {
                break;
            }
        }
    }
    depth
}

fn shifted_bad() -> u32 {
    1 << env::var("BITS").unwrap().parse::<u32>().unwrap() // expect: overflow
}
fn shifted_ok() -> u32 {
    1 << (env::var("BITS").unwrap().parse::<u32>().unwrap() % 32)
}
