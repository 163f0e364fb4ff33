// SPDX-License-Identifier: GPL-2.0
#pragma once

#include "host/stream.hpp"
#include "host/unix_socket.hpp"

#include <list>

namespace cmxx::sim {

class Simulation;

/// A socket that takes lines of fault options. Each line, even an empty one, is answered by a line
/// of JSON: the counters, or {"error": why}.
class Control : Pinned {
public:
    Control(Loop& loop, const std::string& path, Simulation& simulation);

private:
    struct Client {
        Client(Loop& loop, FileDescriptor socket, Simulation& simulation);

        size_t serve(Simulation& simulation, std::string_view input);

        Stream stream;
    };

    std::list<Client> clients_;
    Listener listener_;
};

} // namespace cmxx::sim
