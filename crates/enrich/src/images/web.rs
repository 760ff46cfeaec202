//! Downloads from addresses that a cell chose, which must be public unless the column allows otherwise.

use std::io::Read;
use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use reqwest::Url;
use reqwest::blocking::{Client, ClientBuilder};
use reqwest::dns::{Addrs, Name, Resolve, Resolving};
use reqwest::redirect::Policy;

use crate::control::Call;
use crate::error::{ModelError, with_causes};
use crate::http;
use crate::sync::Lazy;

const PRIVATE: &str =
    "the image's address is private; see allow_private_addresses, or for serve --allow-private-addresses";
const TIMEOUT: Duration = Duration::from_secs(30);
const RETRIES: u32 = 2;
const MAX_REDIRECTS: usize = 5;

fn is_public(address: IpAddr) -> bool {
    match address.to_canonical() {
        IpAddr::V4(address) => {
            let is_special =
                matches!(address.octets(), [0 | 224.., ..] | [100, 64..=127, ..] | [192, 0, 0, _] | [198, 18 | 19, ..]);
            !(is_special || address.is_private() || address.is_loopback() || address.is_link_local())
        }
        IpAddr::V6(address) => match address.segments() {
            // NAT64 and 6to4 lead to the IPv4 address within them.
            [0x64, 0xff9b, 0, 0, 0, 0, high, low] | [0x2002, high, low, ..] => {
                is_public(IpAddr::V4((u32::from(high) << 16 | u32::from(low)).into()))
            }
            [0x2001, 0, ..] => false,
            [first, ..] => (0x2000..0x4000).contains(&first),
        },
    }
}

/// A host that is spelled as an address never reaches the resolver. The URL parser has normalised its spelling.
fn names_private_address(url: &Url) -> bool {
    url.host_str()
        .and_then(|host| host.trim_matches(['[', ']']).parse().ok())
        .is_some_and(|address| !is_public(address))
}

/// The addresses that are checked are the ones connected to, so a name cannot change its answer in between.
struct PublicOnly;

impl Resolve for PublicOnly {
    fn resolve(&self, name: Name) -> Resolving {
        Box::pin(async move {
            let found = tokio::net::lookup_host((name.as_str(), 0)).await?;
            let public: Vec<_> = found.filter(|address| is_public(address.ip())).collect();
            if public.is_empty() { Err(PRIVATE.into()) } else { Ok(Box::new(public.into_iter()) as Addrs) }
        })
    }
}

fn restricted(builder: ClientBuilder, allows_private: bool) -> ClientBuilder {
    let builder = builder.referer(false).redirect(Policy::custom(move |attempt| match () {
        _ if !allows_private && names_private_address(attempt.url()) => attempt.error(PRIVATE),
        _ if attempt.previous().len() > MAX_REDIRECTS => attempt.error("too many redirects"),
        _ => attempt.follow(),
    }));
    // A proxy would resolve names itself, past the check.
    if allows_private { builder } else { builder.no_proxy().dns_resolver(Arc::new(PublicOnly)) }
}

pub(super) struct Web {
    allows_private: bool,
    client: Lazy<Client>,
}

impl Web {
    pub fn new(allows_private: bool) -> Self {
        Self { allows_private, client: Lazy::default() }
    }

    /// The first `bytes` of what `url` holds.
    pub fn get(&self, url: &Url, bytes: u64, call: Call) -> Result<Vec<u8>, ModelError> {
        if !self.allows_private && names_private_address(url) {
            return Err(ModelError::Unsupported(PRIVATE.into()));
        }
        for retry in 0..RETRIES {
            match self.attempt(url, bytes, call) {
                Err(ModelError::Broken(reason)) => call.sleep(http::backoff(retry), &reason)?,
                outcome => return outcome,
            }
        }
        self.attempt(url, bytes, call)
    }

    fn attempt(&self, url: &Url, bytes: u64, call: Call) -> Result<Vec<u8>, ModelError> {
        let client = self.client.get(|| http::client(|builder| restricted(builder, self.allows_private)))?;
        let broken = |cause: &dyn std::error::Error| match with_causes(cause) {
            reason if reason.contains(PRIVATE) => ModelError::Unsupported(PRIVATE.into()),
            reason => ModelError::Broken(format!("cannot download the image: {reason}")),
        };
        let sent = client.get(url.clone()).timeout(call.within(TIMEOUT)).send();
        let reply = sent.map_err(|cause| broken(&cause.without_url()))?;
        let status = reply.status();
        let mut body = Vec::new();
        if !status.is_success() {
            let failure = if status.is_server_error() || matches!(status.as_u16(), 408 | 429) {
                ModelError::Broken
            } else {
                ModelError::Refused
            };
            return Err(failure(format!("cannot download the image: HTTP {status}")));
        }
        reply.take(bytes).read_to_end(&mut body).map_err(|cause| broken(&cause))?;
        Ok(body)
    }
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use super::*;

    #[test]
    fn private_ranges_are_known_in_every_spelling() {
        let is_private = |host: &str| names_private_address(&format!("http://{host}/").parse().unwrap());
        let private = "127.1 2130706433 0x7f.0.0.1 0.0.0.0 10.1.2.3 172.31.0.1 192.168.0.1 169.254.0.1 100.64.0.1 \
                       224.0.0.1 [::1] [::] [::ffff:10.0.0.1] [fd00::1] [fe80::1] [64:ff9b::7f00:1] [2002:a00:1::]";
        assert_eq!(private.split(' ').find(|host| !is_private(host)), None);
        assert_eq!(
            "203.0.113.1 172.32.0.1 [2001:db8::1] [64:ff9b::cb00:7101]".split(' ').find(|it| is_private(it)),
            None
        );
    }

    #[test]
    fn a_redirect_to_a_private_address_is_not_followed() {
        let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}/", listener.local_addr().unwrap());
        let reply = format!("HTTP/1.1 302 Found\r\nLocation: {url}inner\r\nContent-Length: 0\r\n\r\n");
        std::thread::spawn(move || {
            let (mut stream, _) = listener.accept().unwrap();
            assert!(stream.read(&mut [0; 4096]).unwrap() > 0);
            stream.write_all(reply.as_bytes()).unwrap();
        });
        let client = http::client(|builder| restricted(builder, false)).unwrap();
        assert!(with_causes(&client.get(url).send().unwrap_err()).contains(PRIVATE));
    }
}
