#include <gmock/gmock.h>

#include "core/privacy/secrets.h"

namespace fusescope {
namespace {

using Cases = std::vector<std::pair<std::string, std::string>>;

// An empty result stands for the text itself.
void expect_shareable(std::string (*clean)(std::string_view), const Cases& cases) {
  for (const auto& [text, result] : cases) {
    EXPECT_EQ(clean(text), result.empty() ? text : result);
    EXPECT_EQ(clean(clean(text)), clean(text));
  }
}

TEST(Privacy, ASourceLineKeepsOnlyHarmlessStrings) {
  expect_shareable(shareable_source,
                   {{R"(ids = fetch("postgres://me:pw@db/notes").clone())", R"(ids = fetch("...").clone())"},
                    {R"(connect('db', f'me', "hun\"ter2"))", R"(connect('...', f'...', "..."))"},
                    {R"(x = f(y)  # the password is hunter2)", "x = f(y)"},
                    {R"(x = x[...]  # it's "so")", "x = x[...]"},
                    {R"(tokens = ["hunter2"])", R"(tokens = ["..."])"},
                    {R"(f("""a 'b' # c""", 1))", R"(f("""...""", 1))"},
                    {R"(the end of a long secret""", x))", "..."},
                    {R"(loss = model(batch["input_ids"].to('cuda:0'), reduction="mean"))", ""},
                    {R"(y = einsum("b i d, b j d -> b i j", q, k))", ""},
                    {"y = x[..., 0] * 2", ""}});
}

TEST(Privacy, ACommandLosesItsCredentials) {
  expect_shareable(
      shareable_command,
      {{"train.py --hf-token X --lr 3", "train.py --hf-token ... --lr 3"},
       {"train.py --wandb_api_key=abc db.password=x --apiKey 'a$b'",
        "train.py --wandb_api_key=... db.password=... --apiKey ..."},
       {"env AWS_SECRET_ACCESS_KEY=a/b+c HF_TOKEN=z python t.py",
        "env AWS_SECRET_ACCESS_KEY=... HF_TOKEN=... python t.py"},
       {"t.py --db postgres://me:p@ss@host/db", "t.py --db postgres://...@host/db"},
       {"t.py 'https://x.invalid/a.tar?sig=abc&b=1'", "t.py 'https://x.invalid/a.tar?...'"},
       {"t.py hf_abcdefghijklmnopqrstuvwxyzABCDEFGH 0123456789abcdef0123456789abcdef01234567",
        "t.py ... ..."},
       {R"(t.py --config '{"lr":1,"api_key":"abc"}')", R"(t.py --config '{"lr":1,"api_key":"..."}')"},
       {"t.py -p hunter2 -k 5", "t.py -p ... -k 5"},
       {R"(python -c 'login('\''x'\'')' --n 1)", "python -c '...' --n 1"},
       {"t.py --prompt 'my private words' '--text=more of them'", "t.py --prompt '...' '--text=...'"},
       {"t.py --tokenizer gpt2 --max-tokens 512 --num_key_value_heads 8 --use-auth --monkey 1 -p 10", ""},
       {"'/home/my project/train.py' --data '/mnt/my data' '*.txt'", ""}});
}

TEST(Privacy, AMessageLosesWhatItQuotesOfTheScript) {
  expect_shareable(
      shareable_message,
      {{"The guard that failed last: L['prompt'] == 'secret'.",
        "The guard that failed last: L['prompt'] == '...'."},
       {"Traceback:\n  File \"/a b/t.py\", line 3, in f\n    login(\"x\")\nOSError: no https://me:pw@h/",
        "Traceback:\n  File \"/a b/t.py\", line 3, in f\n    login(\"...\")\nOSError: no https://...@h/"},
       {"ValueError: cannot parse 'a whole sentence of the training text'", "ValueError: cannot parse '...'"},
       {"The script's step isn't steady, and the tensor 'x' has another size than the model's own.", ""}});
}

}  // namespace
}  // namespace fusescope
