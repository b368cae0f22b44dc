#include <fstream>
#include <sstream>

extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size);

int main(int argc, char** argv) {
  for (int index = 1; index < argc; ++index) {
    std::ostringstream content;
    content << std::ifstream(argv[index], std::ios::binary).rdbuf();
    LLVMFuzzerTestOneInput(content.str().data(), content.str().size());
  }
}
