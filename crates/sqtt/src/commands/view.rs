//! `sqtt view`

mod server;

use std::io::Write;
use std::net::{Ipv4Addr, TcpListener};
use std::process::{Command, ExitCode, Stdio};
use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
use trace_export::LivePage;

use self::server::Server;
use crate::capture_args::CaptureArgs;
use crate::output;
use crate::progress::Progress;

/// How long the browser has to read the file that sends it to the page.
const REDIRECT_LIFETIME: Duration = Duration::from_secs(30);

#[derive(clap::Args)]
pub struct Args {
    /// The port on 127.0.0.1 to listen on [default: any that is free]
    #[arg(long, value_name = "N")]
    port: Option<u16>,

    /// Only print the address, and open no browser
    #[arg(long)]
    no_open: bool,

    #[command(flatten)]
    capture: CaptureArgs,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let (capture, progress) = (args.capture.open()?, Progress::on_terminal());
    let show_progress = move |done, total| progress.iter().for_each(|progress| progress.show(done, total));
    let name = capture.name();
    let page = Arc::new(LivePage::new(capture, &name, show_progress));

    let port = args.port.unwrap_or(0);
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port))
        .with_context(|| format!("cannot listen on port {port}; leave out --port to take any that is free"))?;
    let port = listener.local_addr()?.port();
    let server = Server::new(page.clone())?;
    let address = format!("http://127.0.0.1:{port}/{}/", server.token());
    output::print(|out| writeln!(out, "{address}"))?;
    output::note(format_args!(
        "Ctrl-C ends the server. To open the address on another computer, run there: ssh -N -L {port}:127.0.0.1:{port} THIS_HOST"
    ));

    let serving = std::thread::Builder::new().spawn(move || server.run(listener))?;
    let has_screen = ["DISPLAY", "WAYLAND_DISPLAY", "BROWSER"]
        .iter()
        .any(|name| std::env::var_os(name).is_some_and(|it| !it.is_empty()));
    if has_screen
        && !args.no_open
        && let Err(error) = open_browser(&address)
    {
        output::note(format_args!("cannot open a browser with xdg-open ({error}); open the address yourself"));
    }
    output::warn_unless_ok(&page.read()?);
    serving.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)).context("the server has failed")?;
    Ok(ExitCode::SUCCESS)
}

/// Every user of a host can read a command's arguments, so the token goes through a file that only we can read.
fn open_browser(address: &str) -> std::io::Result<()> {
    let mut redirect = tempfile::Builder::new().prefix("sqtt-view-").suffix(".html").tempfile()?;
    write!(redirect, "<!doctype html><meta http-equiv=\"refresh\" content=\"0; url={address}\">")?;
    let mut opener = Command::new("xdg-open");
    let mut child =
        opener.arg(redirect.path()).stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()).spawn()?;
    let tidy = move || {
        std::thread::sleep(REDIRECT_LIFETIME);
        drop(redirect);
        child.wait()
    };
    std::thread::Builder::new().spawn(tidy).map(drop)
}
