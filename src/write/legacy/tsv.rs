//! Tab-separated text with CSV quoting. The tree has millions of cells, so they go straight into a buffer.

#[derive(Default)]
pub struct Tsv {
    pub bytes: Vec<u8>,
}

impl Tsv {
    /// `columns` are divided by spaces.
    pub fn with_header(columns: &str) -> Tsv {
        Tsv { bytes: format!("{}\n", columns.replace(' ', "\t")).into() }
    }

    /// One or more cells that are formatted already, each with its tab.
    #[inline]
    pub fn cells(&mut self, cells: impl AsRef<[u8]>) -> &mut Self {
        self.bytes.extend_from_slice(cells.as_ref());
        self
    }

    pub fn text(&mut self, text: &str) -> &mut Self {
        self.joined(&[text])
    }

    /// One cell from several pieces.
    #[inline]
    pub fn joined(&mut self, pieces: &[&str]) -> &mut Self {
        let is_special = |piece: &&str| {
            piece.bytes().fold(false, |found, byte| found | matches!(byte, b'\t' | b'"' | b'\n' | b'\r'))
        };
        // An apostrophe keeps a spreadsheet from running a name as a formula.
        let first = pieces.iter().find_map(|piece| piece.bytes().next());
        let guard = if matches!(first, Some(b'=' | b'+' | b'-' | b'@')) { "'" } else { "" };
        if pieces.iter().any(is_special) {
            return self.cells(format!("\"{guard}{}\"\t", pieces.concat().replace('"', "\"\"")));
        }
        pieces.iter().fold(self.cells(guard), |this, piece| this.cells(piece)).cells("\t")
    }

    #[inline]
    pub fn number(&mut self, number: impl itoa::Integer) -> &mut Self {
        self.cells(itoa::Buffer::new().format(number)).cells("\t")
    }

    #[inline]
    pub fn optional(&mut self, number: Option<impl itoa::Integer>) -> &mut Self {
        match number {
            Some(number) => self.number(number),
            None => self.cells("\t"),
        }
    }

    /// With three decimals.
    #[inline]
    pub fn micros(&mut self, nanos: i64) -> &mut Self {
        let nanos = nanos.max(0);
        let digit = |place: i64| b'0' + (nanos / place % 10) as u8;
        self.cells(itoa::Buffer::new().format(nanos / 1000)).cells([
            b'.',
            digit(100),
            digit(10),
            digit(1),
            b'\t',
        ])
    }

    /// With two decimals.
    pub fn fraction(&mut self, fraction: f64) -> &mut Self {
        let hundredths = fraction * 100.0;
        if hundredths.fract() != 0.0 || !(0.0..1000.0).contains(&hundredths) {
            return self.cells(format!("{fraction:.2}\t"));
        }
        let digit = |place: u32| b'0' + (hundredths as u32 / place % 10) as u8;
        self.cells([digit(100), b'.', digit(10), digit(1), b'\t'])
    }

    #[inline]
    pub fn end_row(&mut self) {
        self.bytes.pop();
        self.bytes.push(b'\n');
    }
}
