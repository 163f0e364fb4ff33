// SPDX-License-Identifier: GPL-2.0
/// Lives a life again and again, each time with another fault, until one meets none.
#include "tests/faults/lives.hpp"

#include <arpa/inet.h>
#include <net/if.h>
#include <net/if_arp.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <cstdlib>
#include <fstream>
#include <functional>
#include <span>

namespace cmxx::faults {
namespace {

constexpr const char* usage = "usage: fault-test REPEATS BURST ADDRESS LIFE...\n"
                              "       fault-test REPEATS BURST --script ATTEMPT UNDO";
constexpr unsigned seconds_until_peers_are_idle = 3;
const std::string parameters = "/sys/module/fail_each/parameters/";

void set(const char* parameter, const char* value)
{
    if (!(std::ofstream(parameters + parameter) << value << std::flush))
        fail("cannot write {}{}", parameters, parameter);
}

std::string fault_of_life()
{
    std::string fault;
    std::getline(std::ifstream(parameters + "struck"), fault);
    return fault;
}

struct Sweep {
    /// Prints a line for each fault: "fault", what was struck, and how the life ended.
    void run(const char* name, const std::function<void()>& live,
             const std::function<void()>& tidy) const
    {
        set("sweep", repeats);
        for (;;) {
            std::string refusal;
            std::string broken_promise;
            set("life", burst);
            try {
                live();
            } catch (const std::system_error& error) {
                refusal = error.what();
            } catch (const std::exception& error) {
                broken_promise = error.what();
            }
            set("life", "0");
            const std::string fault = fault_of_life();
            if (!broken_promise.empty())
                fail("{} with fault {}: {}", name, fault, broken_promise);
            if (fault.empty() && !refusal.empty())
                fail("{} failed without a fault: {}", name, refusal);
            if (!fault.empty())
                fmt::print("fault {} in {}: {}\n", fault, name, refusal.empty() ? "ok" : refusal);
            tidy();
            if (fault.empty())
                return;
        }
    }

    const char* repeats;
    const char* burst;
};

auto life_named(std::string_view name)
{
    for (const auto& [each, life] : {std::pair{"connection", &connection},
                                     {"rejection", rejection},
                                     {"look-up", look_up},
                                     {"multicast", multicast},
                                     {"verbs", verbs}})
        if (name == each)
            return life;
    fail("there is no life called {}", name);
}

bool succeeds(const char* script)
{
    return std::system(script) == 0;
}

/// ib_cm drops its address handles and its idle peers when any interface changes its MAC.
void empty_caches()
{
    ifreq change{.ifr_ifrn = {"spare"}};
    change.ifr_hwaddr = {.sa_family = ARPHRD_ETHER, .sa_data = {2, 0, 0, 0, 0, 1}};
    const int control = socket(AF_INET, SOCK_DGRAM, 0);
    check(ioctl(control, SIOCSIFHWADDR, &change), "cannot set the MAC of the interface `spare`");
    close(control);
}

void run(std::span<char*> arguments)
{
    if (arguments.size() < 4)
        fail("{}", usage);
    const Sweep sweep{arguments[0], arguments[1]};
    if (arguments[2] == std::string_view("--script") && arguments.size() == 5) {
        const auto attempt = [&] {
            if (!succeeds(arguments[3]))
                throw std::system_error(ECANCELED, std::generic_category());
        };
        sweep.run("the script", attempt, [&] {
            if (!succeeds(arguments[4]))
                fail("`{}` failed", arguments[4]);
        });
        return;
    }
    sockaddr_in host{.sin_family = AF_INET};
    if (inet_pton(AF_INET, arguments[2], &host.sin_addr) != 1)
        fail("{}", usage);
    for (const char* name : arguments.subspan(3)) {
        const auto live = [life = life_named(name), &host] { life(host); };
        // librdmacm finds the devices only once.
        live();
        sleep(seconds_until_peers_are_idle);
        empty_caches();
        sweep.run(name, live, empty_caches);
    }
}

} // namespace
} // namespace cmxx::faults

int main(int count, char** arguments)
{
    setlinebuf(stdout);
    try {
        cmxx::faults::run({arguments + 1, arguments + count});
        return 0;
    } catch (const std::exception& error) {
        std::fprintf(stderr, "fault-test: %s\n", error.what());
        return 1;
    }
}
