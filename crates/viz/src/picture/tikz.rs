//! A drawing as TikZ, in which words are set in the document's own font.
//!
//! The file is a whole document when LaTeX is run on it, and only a `tikzpicture` when another
//! document reads it with `\input`. A line from (0, 0) to (10, 20) becomes:
//!
//! ```text
//! \draw[tw1F2630,line width=0.75bp] (0.0,0.0)--(10.0,20.0);
//! ```

use std::collections::BTreeSet;

use itertools::Itertools;
use plotters::style::text_anchor::HPos;
use plotters::style::{Color, RGBAColor};

use super::{DASHES, Sheet};
use crate::drawing::{Drawing, Item, Point, Text, at};
use crate::{Error, Font, Result};

/// TeX has no greater length, in points.
const LONGEST_LENGTH: f64 = 16_000.0;
/// TeX reads a line at a time, into a buffer of a fixed size.
const POINTS_IN_A_LINE: usize = 8;
/// From the middle of a digit down to the baseline, as a share of the font's size.
const TO_BASELINE: f64 = 0.35;

struct Writer<'a> {
    sheet: &'a Sheet,
    colours: BTreeSet<String>,
    commands: Vec<String>,
}

pub fn document(title: &str, drawing: &Drawing, sheet: &Sheet) -> Result<String> {
    let paper = sheet.size * sheet.scale;
    if paper.x.max(paper.y) > LONGEST_LENGTH {
        let hint = "give a --width, or smaller sizes";
        return Err(Error::refused("the picture is too large for TeX", hint));
    }
    let mut writer = Writer {
        sheet,
        colours: BTreeSet::new(),
        commands: Vec::new(),
    };
    writer.group(drawing, sheet.origin, false);
    let colours = writer.colours.iter();
    let colours = colours.map(|hex| format!("\\definecolor{{tw{hex}}}{{HTML}}{{{hex}}}"));
    Ok(format!(
        r"% {title}
% Run LaTeX on this file, or \input it into a document that uses the package tikz.
\expandafter\ifx\csname @nodocument\endcsname\relax
  \def\tilewrightend{{}}%
\else
  \RequirePackage{{fix-cm}}
  \documentclass{{article}}
  \usepackage[paperwidth={paper_width:.1}bp,paperheight={paper_height:.1}bp,margin=0pt]{{geometry}}
  \usepackage{{tikz}}
  \pagestyle{{empty}}
  \topskip=0pt
  \def\tilewrightend{{\end{{document}}}}
  \begin{{document}}\noindent
\fi
\begin{{tikzpicture}}[x={scale:.5}bp,y=-{scale:.5}bp,line cap=round,line join=round,inner sep=0pt]
{colours}
\useasboundingbox (0,0) rectangle ({width:.1},{height:.1});
{commands}
\end{{tikzpicture}}\tilewrightend%
",
        paper_width = paper.x + 0.2,
        paper_height = paper.y + 0.2,
        scale = sheet.scale,
        width = sheet.size.x,
        height = sheet.size.y,
        colours = colours.format("\n"),
        commands = writer.commands.join("\n"),
    ))
}

impl Writer<'_> {
    fn group(&mut self, group: &Drawing, origin: Point, is_dashed: bool) {
        let is_dashed = is_dashed || group.is_dashed;
        for item in &group.items {
            let command = match item {
                Item::Group(shift, part) => {
                    self.group(part, origin + *shift, is_dashed);
                    continue;
                }
                Item::Area(corners, colour) => {
                    let outline = path(origin, corners);
                    format!("\\fill[{}] {outline}--cycle;", self.paint(*colour))
                }
                Item::Line(points, colour, width) => {
                    let stroke = self.stroke(*colour, *width, is_dashed);
                    format!("\\draw[{stroke}] {};", path(origin, points))
                }
                Item::Dot(centre, radius, colour) => {
                    let paint = self.paint(*colour);
                    let centre = point(origin + *centre);
                    format!(
                        "\\fill[{paint}] {centre} circle ({});",
                        self.length(*radius)
                    )
                }
                Item::Text(position, text) => self.node(origin + *position, text),
            };
            self.commands.push(command);
        }
    }

    fn length(&self, pixels: f64) -> String {
        format!("{:.2}bp", pixels * self.sheet.scale)
    }

    /// The options that give a shape this colour.
    fn paint(&mut self, colour: RGBAColor) -> String {
        let RGBAColor(red, green, blue, opacity) = self.sheet.ink(colour);
        let hex = format!("{red:02X}{green:02X}{blue:02X}");
        let mut options = format!("tw{hex}");
        if opacity < 1.0 {
            options += &format!(",opacity={opacity}");
        }
        self.colours.insert(hex);
        options
    }

    fn stroke(&mut self, colour: RGBAColor, width: f64, is_dashed: bool) -> String {
        let mut options = format!("{},line width={}", self.paint(colour), self.length(width));
        if is_dashed {
            let [on, off] = DASHES.map(|length| self.length(length));
            options += &format!(",dash pattern=on {on} off {off}");
        }
        options
    }

    fn node(&mut self, position: Point, text: &Text) -> String {
        let anchor = match text.anchor {
            HPos::Left => "base west",
            HPos::Center => "base",
            HPos::Right => "base east",
        };
        let drop = TO_BASELINE * text.size;
        let (rotation, baseline) = if text.is_upright {
            (",rotate=90", position + at(drop, 0.0))
        } else {
            ("", position + at(0.0, drop))
        };
        let family = match self.sheet.font {
            Font::Sans => "\\sffamily",
            Font::Serif => "\\rmfamily",
        };
        let weight = if text.is_bold { "\\bfseries" } else { "" };
        let size = self.length(text.size);
        format!(
            "\\node[{},anchor={anchor}{rotation},font=\\fontsize{{{size}}}{{{size}}}\\selectfont{family}{weight}] at {} {{{}}};",
            self.paint(text.colour.to_rgba()),
            point(baseline),
            escaped(&text.words)
        )
    }
}

fn point(Point { x, y }: Point) -> String {
    format!("({x:.1},{y:.1})")
}

fn path(origin: Point, points: &[Point]) -> String {
    let line = |some: &[Point]| some.iter().map(|&next| point(origin + next)).join("--");
    points.chunks(POINTS_IN_A_LINE).map(line).join("\n  --")
}

/// TeX that prints the words as they are, and runs none of them as a command.
fn escaped(words: &str) -> String {
    let mut tex = String::new();
    for letter in words.chars() {
        match letter {
            '#' | '$' | '%' | '&' | '_' | '{' | '}' => tex.extend(['\\', letter]),
            '\\' => tex += "\\textbackslash{}",
            '^' => tex += "\\textasciicircum{}",
            '~' => tex += "\\textasciitilde{}",
            '<' => tex += "\\textless{}",
            '>' => tex += "\\textgreater{}",
            '|' => tex += "\\textbar{}",
            '"' => tex += "\\texttt{\\char34}",
            // These would form ligatures with the next letter.
            '-' | '!' | '?' | '`' | '\'' => tex.extend([letter, '{', '}']),
            '×' => tex += "$\\times$",
            '→' => tex += "$\\rightarrow$",
            '·' => tex += "$\\cdot$",
            'µ' => tex += "$\\mu$",
            ' '..='~' => tex.push(letter),
            'À'..='ÿ' if !"ÐðÞþ".contains(letter) => tex.push(letter),
            // pdfTeX stops at a letter that its fonts lack. XeTeX and LuaTeX know `\Umathcode`.
            _ => {
                let code = u32::from(letter);
                tex += &format!("{{\\ifdefined\\Umathcode\\char{code} \\else[U+{code:04X}]\\fi}}");
            }
        }
    }
    tex
}
