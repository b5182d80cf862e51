use std::env;
use std::io::Read;

fn argument_bad(total: u32) -> u32 {
    let parts: u32 = env::args().nth(1).unwrap().parse().unwrap();
    total / parts // expect: div-by-zero
}
fn argument_ok(total: u32) -> u32 {
    let parts: u32 = env::args().nth(1).unwrap().parse().unwrap();
    total / parts.max(1)
}

fn setting_bad(job: usize) -> usize {
    let workers = env::var("WORKERS").ok().and_then(|text| text.parse().ok()).unwrap_or(4usize);
    job % workers // expect: div-by-zero
}
fn setting_ok(job: usize) -> usize {
    let workers = env::var("WORKERS").ok().and_then(|text| text.parse().ok()).unwrap_or(4usize);
    if workers == 0 { 0 } else { job % workers }
}

pub fn tested_bad(sum: i64, count: i64) -> i64 {
    if count == 0 {
        eprintln!("no samples");
    }
    sum / count // expect: div-by-zero
}
pub fn tested_ok(sum: i64, count: i64) -> i64 {
    if count == 0 {
        eprintln!("no samples");
        return 0;
    }
    sum / count
}

pub fn unset_bad(total: u64, is_split: bool) -> u64 {
    let mut parts = 0;
    if is_split {
        parts = 2;
    }
    total / parts // expect: div-by-zero
}
pub fn unset_ok(total: u64, is_split: bool) -> u64 {
    let mut parts = 1;
    if is_split {
        parts = 2;
    }
    total / parts
}

fn share_bad(total: u32, people: u32) -> u32 {
    total / people // expect: div-by-zero
}
pub fn caller_bad() -> u32 {
    share_bad(10, 0)
}
fn share_ok(total: u32, people: u32) -> u32 {
    total.checked_div(people).unwrap_or(0)
}
pub fn caller_ok() -> u32 {
    share_ok(10, 0)
}

pub fn mean_bad(values: &[usize]) -> usize {
    let sum: usize = values.iter().sum();
    if values.is_empty() {
        println!("nothing to average");
    }
    sum / values.len() // expect: div-by-zero
}
pub fn mean_ok(values: &[usize]) -> usize {
    if values.is_empty() {
        return 0;
    }
    values.iter().sum::<usize>() / values.len()
}

fn header_bad(file: &mut std::fs::File, size: u32) -> std::io::Result<u32> {
    let mut field = [0; 2];
    file.read_exact(&mut field)?;
    Ok(size / u32::from(u16::from_le_bytes(field))) // expect: div-by-zero
}
fn header_ok(file: &mut std::fs::File, size: u32) -> std::io::Result<u32> {
    let mut field = [0; 2];
    file.read_exact(&mut field)?;
    Ok(match u16::from_le_bytes(field) {
        0 => 0,
        width => size / u32::from(width),
    })
}

pub fn scaled_bad(values: &[u32]) -> Vec<u32> {
    values.iter().map(|value| value / (values.len() as u32 & 0)).collect() // expect: div-by-zero
}
pub fn scaled_ok(values: &[u32]) -> Vec<u32> {
    values.iter().map(|value| value / values.len() as u32).collect()
}
