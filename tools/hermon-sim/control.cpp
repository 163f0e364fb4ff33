// SPDX-License-Identifier: GPL-2.0
#include "control.hpp"

#include "simulation.hpp"

#include <nlohmann/json.hpp>

namespace cmxx::sim {
namespace {

constexpr size_t most_clients = 64;
constexpr size_t most_unread = 1 << 20;

nlohmann::json obey(Simulation& simulation, const std::string& line)
{
    try {
        simulation.apply(parse_faults(line));
    } catch (const UsageError& error) {
        return {{"error", error.what()}};
    }
    nlohmann::json counters = {{"fabric", simulation.fabric_counters().values()}};
    for (size_t card = 0; card < simulation.card_count(); card++)
        counters["cards"].push_back(simulation.card_counters(card).values());
    return counters;
}

} // namespace

Control::Client::Client(Loop& loop, FileDescriptor socket, Simulation& simulation)
    : stream(loop, std::move(socket),
             {.consume = std::bind_front(&Client::serve, this, std::ref(simulation))})
{
}

size_t Control::Client::serve(Simulation& simulation, std::string_view input)
{
    const size_t end = input.find('\n');
    if (end == std::string_view::npos)
        return 0;
    const nlohmann::json answer = obey(simulation, std::string(input.substr(0, end)));
    stream.write(answer.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace) + '\n');
    if (stream.backlog() > most_unread)
        stream.close();
    return end + 1;
}

Control::Control(Loop& loop, const std::string& path, Simulation& simulation)
    : listener_(loop, path, [this, &loop, &simulation](FileDescriptor socket) {
          clients_.remove_if([](const Client& client) { return !client.stream.is_open(); });
          if (clients_.size() < most_clients)
              clients_.emplace_back(loop, std::move(socket), simulation);
      })
{
}

} // namespace cmxx::sim
