// SPDX-License-Identifier: GPL-2.0
/// Between libFuzzer and scripts. With --write-seeds=FOLDER a fuzzer writes its seeds and ends.
#include "tools/fuzz/fuzzer.hpp"

#include <cstdio>
#include <cstdlib>
#include <string>

extern "C" size_t LLVMFuzzerMutate(cmxx::u8* data, size_t size, size_t most);

namespace cmxx::fuzz {
namespace {

/// More than a step is likely to need in one go.
constexpr size_t room_to_grow = 64;

/// A step is its code, the length of its bytes, and those.
Script parse(Bytes input)
{
    Script script;
    for (Reader reader(input); !reader.rest().empty() && script.size() < most_steps;) {
        const u8 code = reader.take<u8>();
        script.push_back({code, {reader.take(reader.take<u16>())}});
    }
    return script;
}

/// Writes as many steps as fit, and returns their size.
size_t serialise(const Script& script, std::span<u8> output)
{
    size_t size = 0;
    for (const Step& step : script) {
        const auto length = static_cast<u16>(step.body.size());
        const Step framed{0, {bytes_of(step.code), bytes_of(length), step.body}};
        if (!copy_into(output.subspan(size), framed.body))
            break;
        size += framed.body.size();
    }
    return size;
}

/// Keeps the framing, which most changes to the raw bytes would break.
void mutate(Script& script, unsigned seed)
{
    const auto below = [&](size_t bound) { return rand_r(&seed) % bound; };
    if (script.empty())
        script.push_back({0, {}});
    const auto chosen = script.begin() + below(script.size());
    std::vector<u8>& body = chosen->body;
    switch (below(16)) {
    case 0:
        script.erase(chosen);
        break;
    case 1:
        script.insert(script.begin() + below(script.size() + 1), Step(*chosen));
        break;
    case 2:
        std::swap(*chosen, script[below(script.size())]);
        break;
    case 3:
        script.insert(chosen, {below(256), {body}});
        break;
    case 4:
    case 5: {
        const size_t size = body.size();
        body.resize(size + room_to_grow);
        body.resize(LLVMFuzzerMutate(body.data(), size, body.size()));
        break;
    }
    default:
        // A few bytes in place, and mostly early ones: fields come before private data.
        if (!body.empty()) {
            const size_t start = below(1 + below(body.size()));
            const size_t size = min(body.size() - start, size_t{1} << below(5));
            LLVMFuzzerMutate(&body[start], size, size);
        }
    }
}

void write_seeds(const std::string& folder)
{
    std::vector<u8> buffer(1 << 20);
    unsigned count = 0;
    for (const Script& script : seeds()) {
        const size_t size = serialise(script, buffer);
        std::FILE* file = std::fopen((folder + "/seed-" + std::to_string(count++)).c_str(), "w");
        insist(file && std::fwrite(buffer.data(), 1, size, file) == size && std::fclose(file) == 0,
               "the seeds can be written");
    }
}

} // namespace

void insist(bool holds, const char* property, std::source_location where)
{
    if (holds)
        return;
    std::fprintf(stderr, "%s:%u: not so: %s\n", where.file_name(), where.line(), property);
    std::abort();
}

extern "C" int LLVMFuzzerInitialize(const int* count, char*** arguments)
{
    constexpr std::string_view option = "--write-seeds=";
    if (*count == 2 && std::string_view((*arguments)[1]).starts_with(option)) {
        write_seeds((*arguments)[1] + option.size());
        std::exit(0);
    }
    return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const u8* data, size_t size)
{
    play(parse({data, size}));
    return 0;
}

extern "C" size_t LLVMFuzzerCustomMutator(u8* data, size_t size, size_t most, unsigned seed)
{
    Script script = parse({data, size});
    mutate(script, seed);
    return serialise(script, {data, most});
}

/// The start of one script and the end of another.
extern "C" size_t LLVMFuzzerCustomCrossOver(const u8* first, size_t first_size, const u8* second,
                                            size_t second_size, u8* output, size_t most,
                                            unsigned seed)
{
    Script script = parse({first, first_size});
    const Script other = parse({second, second_size});
    script.erase(script.begin() + rand_r(&seed) % (script.size() + 1), script.end());
    script.insert(script.end(), other.begin() + rand_r(&seed) % (other.size() + 1), other.end());
    return serialise(script, {output, most});
}

} // namespace cmxx::fuzz
