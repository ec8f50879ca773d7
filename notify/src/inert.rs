//! Keeps log text from mentioning anyone or making a link, wherever a message is forwarded.
//!
//! Every change is visible: an unseen character in a copied command would be a trap.

use firstfault_model::printable;

/// `text` on one line, with no mention, tag or link.
pub(crate) fn prose(text: &str) -> String {
    code(text).replace("://", "[:]//").replace("www.", "www[.]")
}

/// A command, for a receiver that makes no links inside code. Its URLs are left whole.
pub(crate) fn code(text: &str) -> String {
    let text = printable(text);
    let mut inert = String::with_capacity(text.len());
    let mut characters = text.chars().peekable();
    let mut is_in_word = false;
    while let Some(character) = characters.next() {
        let next = characters.peek().copied().unwrap_or(' ');
        match character {
            // `<!channel>`, `<@U1>`, `<at …>` and `<https://…|x>`, but not a shell's `< file`.
            '<' if next.is_alphabetic() || "!@#/".contains(next) => inert.push('‹'),
            // `@all`, but not `image@sha256:…` or `user@host`.
            '@' if !is_in_word => inert.push('＠'),
            ']' if next == '(' => inert.push_str("] "),
            _ => inert.push(character),
        }
        is_in_word = character.is_ascii_alphanumeric();
    }
    inert
}

/// A command, for a receiver that links every URL. Empty quotes split each, so it still runs.
pub(crate) fn unlinked(command: &str) -> String {
    let mut unlinked = String::with_capacity(command.len());
    let mut quote = None;
    for (index, character) in command.char_indices() {
        unlinked.push(character);
        match character {
            '\'' | '"' if quote == Some(character) => quote = None,
            '\'' | '"' if quote.is_none() => quote = Some(character),
            ':' if command[index..].starts_with("://") => {
                unlinked.extend([quote.unwrap_or('\''); 2]);
            }
            _ => {}
        }
    }
    unlinked
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ordinary_names_and_commands_are_untouched() {
        for text in ["pause@sha256:ab", "[::1]:2379", "openssl x509 -text < ca.crt 2>&1"] {
            assert_eq!(prose(text), text);
        }
    }

    #[test]
    fn an_unlinked_command_means_the_same_to_a_shell() {
        let command = unlinked(r#"echo http://a 'http://b "' "it's http://c""#);
        assert!(!command.contains("://"));
        let run = std::process::Command::new("sh").args(["-c", &command]).output().unwrap();
        assert_eq!(run.stdout, b"http://a http://b \" it's http://c\n");
    }
}
