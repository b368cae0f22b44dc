#include "core/privacy/secrets.h"

#include <boost/algorithm/string/join.hpp>
#include <boost/algorithm/string/split.hpp>
#include <vector>

#include "core/privacy/pattern.h"

namespace fusescope {
namespace {

// By its last word, so that --tokenizer and --max-tokens are none.
const std::string kSecretName =
    R"((?i: [\w.-]{0,64}? (?: (?:passw(?:or)?d | passphrase | secret | credential) [\w-]{0,32}
    | token | apikey | accesskey | authorization | cookie | webhook(?:[_-]url)?
    | (?<![a-z]) (?:key | pass | pwd | pw | auth | pat | dsn | sas) )))";
const std::string kShellWord = R"((?: '[^']*+' | \\. | [^\s'] )++)";

std::string without_known_credentials(std::string_view text) {
  static const Pattern kUserOfUrl(R"((://) [^\s/'"]+ (?=@))");
  static const Pattern kQueryOfUrl(R"((:// [^\s?'"]*+ \?) [^\s'"]+)");
  static const Pattern kScheme(R"(\b ((?:Bearer|Basic) \s+) [\w.+/=~-]{12,})");
  static const Pattern kOfProvider(
      R"(\b (?: (?:hf|gh[pousr]|github_pat|wandb_v1)_ | (?:sk|glpat|xox[abps])- | AKIA | ASIA | AIza
      | eyJ ) [\w.-]{16,})");
  return kOfProvider.replaced(
      kScheme.replaced(kQueryOfUrl.replaced(kUserOfUrl.replaced(text, "$1..."), "$1..."), "$1..."), "...");
}

std::string without_named_credentials(std::string_view text) {
  static const Pattern kAssigned(R"((?<![\w.-]) ()" + kSecretName + R"( (?: = | ["'] \s* : \s* ) ["']? )
      (?: (?<=") [^"\n]+ | (?<=') [^'\n]+ | [^\s"'=] [^\s"']* ))");
  return kAssigned.replaced(without_known_credentials(text), "$1...");
}

}  // namespace

std::string shareable_source(std::string_view line) {
  if (line.find_first_of("\"'#") == std::string_view::npos) return std::string(line);
  // The line may start inside a long string as well as end in one.
  static const Pattern kLongString(R"(^ (?: (?!"{3}|'{3}) . )*+ ("{3}|'{3}) (?! .* \1) .* $)");
  // No name or form tells a password from other text, so only strings that are known to be harmless stay.
  static const Pattern kString(R"(
      (?: (?<= [\w\])]\[ ) (["']) [A-Za-z_][\w.]{0,39} \1 (?= \] )
        | (["']) (?: cpu | cuda (?::\d+)? | mean | sum | none | max | min | tanh | nearest | bilinear | constant | reflect
                   | [ .,:_/-]{1,3} | [a-z\d ,.()]{1,40} -> [a-z\d ,.()]{0,40} ) \2
      ) (*SKIP) (*FAIL)
      | ("{3}|'{3}|"|') (?: \\. | (?!\3) . )*+ (?: \3 | $ )
      | \s* \# .*)");
  static const Pattern kCommentOnly(R"((?<!["']) \.{3} \x01 | \x01)");
  return kCommentOnly.replaced(kString.replaced(kLongString.replaced(line, "..."), "$3...\x01$3"), "");
}

std::string shareable_command(std::string_view command) {
  // A quoted word with spaces is a program or a sentence, unless it is a path.
  static const Pattern kSentence(
      R"((?: [^\s']++ | '/[^'\n]*+' (?!\S) | '[^'\n;]*\.py' (?!\S) | '[^'\s]*+' (?!\\') ) (*SKIP) (*FAIL)
      | ' (--?[\w.-]+=)? [^']*+ ' (?: \\' '[^']*+' )*+)");
  static const Pattern kOption(R"((?<!\S) ( (?: --? )" + kSecretName +
                               R"( | -[pkt] (?! \s+ (?:[\d.]+|\S+\.py) (?!\S) ) ) \s+ )
      (?!--) )" + kShellWord);
  static const Pattern kRandomWord(R"((?<![A-Za-z\d]) (?= [A-Za-z]*\d ) (?= \d*[A-Za-z] ) [A-Za-z\d]{20,})");
  const std::string text = kOption.replaced(kSentence.replaced(command, "'$1...'"), "$1...");
  return kRandomWord.replaced(without_named_credentials(text), "...");
}

std::string shareable_message(std::string_view message) {
  // A guard or an argument quotes the script's own values.
  static const Pattern kValue(
      R"(((?: ==\s | !=\s | str:\s | KeyError:\s ) b?) (["']) (?: \\. | (?!\2) . )*+ (?: \2 | $ ))");
  static const Pattern kSentence(R"((?<![\w'"]) (["']) (?= [^'"\n]*\s ) [^'"\n]{24,}+ (?<!\.py) \1 (?!\w))");
  std::vector<std::string> lines;
  boost::split(lines, message, [](char c) { return c == '\n'; });
  bool is_in_traceback = false;
  for (std::string& line : lines) {
    const std::size_t indent = line.find_first_not_of(' ');
    const bool names_frame = indent != std::string::npos && line.compare(indent, 6, "File \"") == 0;
    is_in_traceback = names_frame || (is_in_traceback && indent > 0);
    if (names_frame) continue;
    line = is_in_traceback
               ? shareable_source(line)
               : without_named_credentials(kSentence.replaced(kValue.replaced(line, "$1$2...$2"), "$1...$1"));
  }
  return boost::join(lines, "\n");
}

}  // namespace fusescope
