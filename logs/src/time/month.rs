//! Month names, as `strftime` abbreviates them in the locales that servers run in.

const ENGLISH: [&str; 12] =
    ["Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"];

/// How each month's name begins, in lower case.
const FOREIGN: [&str; 12] = [
    "jan jän ene gen sty led oca tammi ian янв січ 一月",
    "feb fév fev lut úno şub helmi фев лют 二月",
    "mar mär mrz mrt maa már bře мар бер 三月",
    "apr avr abr ápr kwi dub nis huhti апр кві 四月",
    "may mai mag mei maj máj kvě touko май мая тра 五月",
    "jun juin giu jún cze čen haz kesä iun июн чер 六月",
    "jul juil lug júl lip čec tem heinä iul июл лип 七月",
    "aug aoû aou ago agu sie srp ağu elo авг сер 八月",
    "sep set sze wrz zář eyl syys сен вер 九月",
    "oct okt ott out paź říj eki loka окт жов 十月",
    "nov noi lis kas marras ноя лис 十一月",
    "dec dez déc dic des gru pro ara joulu дек гру 十二月",
];

/// The month that `word` names, from 1 to 12.
pub(super) fn month(word: &str) -> Option<i32> {
    if let Some((_, number)) = ENGLISH.iter().zip(1..).find(|(name, _)| **name == word) {
        return Some(number);
    }
    if let Some(number) = word.strip_suffix(['月', '월']).and_then(|number| number.parse().ok()) {
        return Some(number);
    }
    let word = word.to_lowercase();
    let names = FOREIGN.iter().zip(1..).flat_map(|(names, n)| names.split(' ').zip([n; 20]));
    let matching = names.filter(|(name, _)| word.starts_with(name));
    matching.max_by_key(|(name, _)| name.len()).map(|(_, number)| number)
}
