//! As much of HTTP/1.1 as Kubernetes clients use. A server library would hide the socket that the proxy must reset.

use std::io;

use http_body_util::BodyExt;
use serde_json::json;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpStream;

pub(super) type Request = http::Request<kube::client::Body>;
pub(super) type Response = http::Response<kube::client::Body>;
type Client = BufReader<TcpStream>;

/// Headers that concern one hop, or a body's form on it.
const NOT_FORWARDED: &[&str] =
    &["accept-encoding", "authorization", "connection", "content-length", "host", "keep-alive", "transfer-encoding"];

pub(super) async fn read_request(client: &mut Client) -> io::Result<Request> {
    let first = read_line(client).await?;
    let mut words = first.split(' ');
    let mut request = http::Request::builder().method(words.next().unwrap_or_default());
    request = request.uri(words.next().unwrap_or_default());

    let (mut length, mut chunked) = (0, false);
    while let Some((name, value)) = read_line(client).await?.split_once(':') {
        match name.to_lowercase().as_str() {
            "content-length" => length = value.trim().parse().map_err(io::Error::other)?,
            "transfer-encoding" => chunked = true,
            name if NOT_FORWARDED.contains(&name) => {}
            name => request = request.header(name, value.trim()),
        }
    }

    let mut body = Vec::new();
    client.take(length).read_to_end(&mut body).await?;
    if (body.len() as u64) < length {
        return Err(io::ErrorKind::UnexpectedEof.into());
    }
    while chunked {
        let size = u64::from_str_radix(&read_line(client).await?, 16).map_err(io::Error::other)?;
        client.take(size).read_to_end(&mut body).await?;
        read_line(client).await?;
        chunked = size > 0;
    }
    request.body(body.into()).map_err(io::Error::other)
}

async fn read_line(client: &mut Client) -> io::Result<String> {
    client.lines().next_line().await?.ok_or_else(|| io::ErrorKind::UnexpectedEof.into())
}

/// Passes the body on as it arrives, so that watches stream.
pub(super) async fn relay(client: &mut Client, response: Response) -> io::Result<()> {
    let (head, mut body) = response.into_parts();
    let mut text = format!("HTTP/1.1 {}\r\n", head.status).into_bytes();
    for (name, value) in head.headers.iter().filter(|(name, _)| !NOT_FORWARDED.contains(&name.as_str())) {
        text.extend([name.as_str().as_bytes(), b": ", value.as_bytes(), b"\r\n"].concat());
    }
    if matches!(head.status.as_u16(), 204 | 304) {
        return client.write_all(&[&text[..], b"\r\n"].concat()).await;
    }
    client.write_all(&[&text[..], b"transfer-encoding: chunked\r\n\r\n"].concat()).await?;
    loop {
        let frame = tokio::select! {
            frame = body.frame() => frame,
            // A client that waits for an answer sends nothing, so this is the end of its connection.
            _ = client.fill_buf() => return Ok(()),
        };
        let Some(frame) = frame else { return client.write_all(b"0\r\n\r\n").await };
        if let Some(data) = frame.map_err(io::Error::other)?.data_ref().filter(|data| !data.is_empty()) {
            client.write_all(&[format!("{:x}\r\n", data.len()).as_bytes(), data, b"\r\n"].concat()).await?;
        }
    }
}

/// Answers as the API server does when it fails.
pub(super) async fn refuse(client: &mut Client, code: u16) -> io::Result<()> {
    let status = http::StatusCode::from_u16(code).map_err(io::Error::other)?;
    let reason = match code {
        410 => "Expired".to_owned(),
        500 => "InternalError".to_owned(),
        _ => status.canonical_reason().unwrap_or_default().replace(' ', ""),
    };
    let message = format!("injected {code}");
    let body = json!({
        "apiVersion": "v1", "kind": "Status", "status": "Failure", "code": code, "reason": reason, "message": message,
    });
    let mut response = http::Response::builder().status(status).header("content-type", "application/json");
    if code == 429 {
        response = response.header("retry-after", "1");
    }
    relay(client, response.body(body.to_string().into_bytes().into()).map_err(io::Error::other)?).await
}
