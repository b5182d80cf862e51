use std::io::{self, BufRead, BufReader, Read};
use std::net::TcpStream;
use std::path::Path;
use std::process::Command;
use std::{env, fs};

fn shell_bad() {
    let host = env::args().nth(1).unwrap();
    Command::new("sh").arg("-c").arg(format!("ping {host}")).status().unwrap(); // expect: taint-sink
}
fn shell_ok() {
    let host = env::args().nth(1).unwrap();
    Command::new("ping").arg("-c").arg("1").arg(&host).status().unwrap();
}

fn listed_bad() -> io::Result<()> {
    let mut line = String::new();
    io::stdin().read_line(&mut line)?;
    Command::new("/bin/bash").args(["-c", line.trim()]).spawn()?; // expect: taint-sink
    Ok(())
}
fn listed_ok() -> io::Result<()> {
    let mut line = String::new();
    io::stdin().read_line(&mut line)?;
    if line.trim().chars().all(|c| c.is_ascii_alphanumeric()) {
        Command::new("/bin/bash").args(["-c", line.trim()]).spawn()?;
    }
    Ok(())
}

fn appended_bad() {
    let mut script = String::from("rm -r /var/cache/");
    script.push_str(&env::var("PROFILE").unwrap_or_default());
    let mut command = Command::new("sh");
    command.arg("-c");
    command.arg(script); // expect: taint-sink
}
fn appended_ok() {
    let seconds: u32 = env::var("DELAY").unwrap().parse().unwrap();
    Command::new("sh").arg("-c").arg(format!("sleep {seconds}"));
}

fn run_bad(script: &str) {
    Command::new("sh").arg("-c").arg(script).output().unwrap(); // expect: taint-sink
}
fn helper_bad() {
    let arguments: Vec<String> = env::args().skip(1).collect();
    run_bad(&arguments.join(" "));
}
fn run_ok(script: &str) {
    Command::new("sh").arg("-c").arg(script).output().unwrap();
}
fn helper_ok() {
    let is_verbose = env::args().any(|argument| argument == "-v");
    run_ok(if is_verbose { "make V=1" } else { "make" });
}

fn program_bad(peer: &mut TcpStream) -> io::Result<()> {
    let mut request = [0; 128];
    let received = peer.read(&mut request)?;
    let name = String::from_utf8_lossy(&request[..received]);
    Command::new(name.trim()).spawn()?; // expect: taint-sink
    Ok(())
}
fn program_ok(peer: &mut TcpStream) -> io::Result<()> {
    let mut request = [0; 128];
    let received = peer.read(&mut request)?;
    let name = String::from_utf8_lossy(&request[..received]);
    if name.trim() == "uptime" {
        Command::new(name.trim()).spawn()?;
    }
    Ok(())
}

fn served_bad(peer: TcpStream) -> io::Result<Vec<u8>> {
    let mut line = String::new();
    BufReader::new(peer).read_line(&mut line)?;
    let wanted = line.split_whitespace().nth(1).unwrap_or("index.html");
    fs::read(Path::new("/srv/www").join(wanted)) // expect: taint-sink
}
fn served_ok(peer: TcpStream) -> io::Result<Vec<u8>> {
    let mut line = String::new();
    BufReader::new(peer).read_line(&mut line)?;
    let wanted = line.split_whitespace().nth(1).unwrap_or("index.html");
    if wanted.contains("..") || wanted.starts_with('/') {
        return Err(io::ErrorKind::PermissionDenied.into());
    }
    fs::read(Path::new("/srv/www").join(wanted))
}

fn confined_bad() -> io::Result<()> {
    let user = env::var("REMOTE_USER").unwrap();
    fs::remove_file(format!("/var/spool/{user}.lock")) // expect: taint-sink
}
fn confined_ok() -> io::Result<String> {
    fs::read_to_string(env::args().nth(1).unwrap())
}

pub mod sqlite {
    pub struct Connection;
    impl Connection {
        pub fn execute(&self, _statement: &str, _values: &[&str]) {}
    }
}
fn query_bad(database: &sqlite::Connection) {
    for name in io::stdin().lines() {
        let statement = "DELETE FROM users WHERE name = '".to_owned() + &name.unwrap() + "'";
        database.execute(&statement, &[]); // expect: taint-sink
    }
}
fn query_ok(database: &sqlite::Connection) {
    for name in io::stdin().lines() {
        database.execute("DELETE FROM users WHERE name = ?", &[&name.unwrap()]);
    }
}

fn tool_bad() {
    Command::new(env::var("QUERY_STRING").unwrap()); // expect: taint-sink
}
fn tool_ok() {
    Command::new(env::var("EDITOR").unwrap());
}
