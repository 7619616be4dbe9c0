//! Between text and the HTML in which work items and their comments are kept.

/// The elements that start or end a line.
const BLOCKS: [&str; 12] = [
    "br", "div", "p", "li", "tr", "pre", "h1", "h2", "h3", "h4", "h5", "h6",
];

/// The text of `html`, with its lines kept. Markdown, which a field may hold instead, has its angle
/// brackets stored as entities too, and comes back as it was written.
pub(super) fn to_text(html: &str) -> String {
    let mut text = String::new();
    let mut rest = html;
    while let Some((before, after)) = rest.split_once('<')
        && let Some((tag, after)) = after.split_once('>')
    {
        text += before;
        rest = after;
        let mut words = tag.split(|c: char| !c.is_ascii_alphanumeric());
        let name = words.find(|word| !word.is_empty()).unwrap_or_default();
        let name = name.to_ascii_lowercase();
        if name == "br" || BLOCKS.contains(&name.as_str()) && !text.ends_with('\n') {
            text.push('\n');
        }
        if name == "li" && !tag.starts_with('/') {
            text += "- ";
        }
    }
    text += rest;
    let decoded = html_escape::decode_html_entities(&text);
    decoded.replace('\u{a0}', " ").trim().to_owned()
}

/// HTML that shows `text` as it is. The service drops HTML comments, so a marker is shown too.
pub(super) fn from_text(text: &str) -> String {
    html_escape::encode_text(text).replace('\n', "<br>")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lines_lists_and_entities_are_kept() {
        let html = "<div>a &lt;b&gt;&nbsp;&amp; c</div><UL><li><b>d</b></li><li>e</li></UL>1 < 2";
        assert_eq!(to_text(html), "a <b> & c\n- d\n- e\n1 < 2");
        let text = "<!-- galley:x -->\nf(&a)\n\n<script>";
        assert_eq!(to_text(&from_text(text)), text);
    }

    #[test]
    fn any_html_is_read_and_no_text_becomes_markup() {
        let samples = ["<div>a &lt;b&gt;</div><ul><li>c<br/></li></ul><!-- d --><a href=\"e\">f"];
        galley_testkit::fuzz(&samples, |text| {
            to_text(text);
            assert!(!from_text(text).replace("<br>", "").contains('<'));
        });
    }
}
