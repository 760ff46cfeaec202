//! Turns code that writes into a stream that is read, so that no more of a file is converted than is asked for.

use std::io::{BufWriter, Cursor, Error, ErrorKind, Read, Result, Write};
use std::sync::mpsc::{Receiver, SyncSender, sync_channel};

use crate::error::Cause;

const PIECE_BYTES: usize = 64 << 10;
const PIECES_AHEAD: usize = 8;

/// An empty piece ends the stream.
type Piece = Result<Vec<u8>>;

struct Sender(SyncSender<Piece>);

impl Write for Sender {
    fn write(&mut self, bytes: &[u8]) -> Result<usize> {
        if !bytes.is_empty() {
            self.0.send(Ok(bytes.into())).map_err(|_| ErrorKind::BrokenPipe)?;
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> Result<()> {
        Ok(())
    }
}

pub(super) struct Piped {
    /// `None` after the end.
    pieces: Option<Receiver<Piece>>,
    current: Cursor<Vec<u8>>,
}

impl Piped {
    /// `produce` runs on a thread of its own. Its error is the reader's, and its writes fail once the reader is gone.
    pub fn new(produce: impl FnOnce(&mut dyn Write) -> std::result::Result<(), Cause> + Send + 'static) -> Self {
        let (sender, pieces) = sync_channel(PIECES_AHEAD);
        std::thread::spawn(move || {
            let mut out = BufWriter::with_capacity(PIECE_BYTES, Sender(sender.clone()));
            let outcome = produce(&mut out).map_err(Error::other).and_then(|()| out.flush());
            _ = sender.send(outcome.map(|()| Vec::new()));
        });
        Self { pieces: Some(pieces), current: Cursor::default() }
    }
}

impl Read for Piped {
    fn read(&mut self, buffer: &mut [u8]) -> Result<usize> {
        if self.current.position() == self.current.get_ref().len() as u64
            && let Some(pieces) = &self.pieces
        {
            let piece = pieces.recv().map_err(|_| Error::other("it is damaged"))??;
            if piece.is_empty() {
                self.pieces = None;
            }
            self.current = Cursor::new(piece);
        }
        self.current.read(buffer)
    }
}
