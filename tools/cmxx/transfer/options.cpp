// SPDX-License-Identifier: GPL-2.0
#include "transfer/options.hpp"

#include "error.hpp"
#include "text.hpp"

#include <fmt/core.h>

namespace cmxx::transfer {
namespace {

void require(bool condition, const std::string& complaint)
{
    if (!condition)
        throw UsageError(complaint);
}

void check_data(const Options& options)
{
    const Job job = options.job;
    require(!options.send_string || job == Job::send, "--send-string is for 'cmxx send'");
    require(!options.write_string || job == Job::write, "--write-string is for 'cmxx write'");
    require(!options.read_string || job == Job::respond,
            "--read-string is for 'cmxx respond', which offers it to 'cmxx read'");
    require(!options.immediate || job == Job::send || job == Job::write,
            "--immediate is for 'cmxx send' and 'cmxx write'");

    if (!is_source(options.role())) {
        require(!options.file, "--file is for the side that has the data; this one takes --output");
        return;
    }
    require(!options.output, "--output is for the side that gets the data, and this one has it");
    require(!options.text() || !options.file, "give either a string or --file, not both");
    require(options.text() || options.file,
            fmt::format("nothing to {0}: give --{0}-string or --file", name_of(options.role())));
}

void check_descriptors(const Options& options)
{
    if (!options.local_descriptor && !options.remote_descriptor && !options.resource_descriptor)
        return;
    require(options.local_descriptor && options.remote_descriptor,
            "connecting through files needs both --local-descriptor-path and "
            "--remote-descriptor-path");
    require(options.resource_descriptor || options.job == Job::send || options.job == Job::receive,
            "write, read and respond need --remote-resource-descriptor-path too");
    require(!options.use_rdma_cm && !options.server_address && !options.server_address_type &&
                !options.listen_port,
            "descriptor files replace the connection manager, and with it --use-rdma-cm, "
            "--server-addr, --server-addr-type and --listen-port");
    require(options.local_descriptor != options.remote_descriptor &&
                options.local_descriptor != options.resource_descriptor &&
                options.remote_descriptor != options.resource_descriptor,
            "each descriptor needs a path of its own");
    for (const auto* path :
         {&options.local_descriptor, &options.remote_descriptor, &options.resource_descriptor}) {
        require(*path != "-" && *path != "/dev/stdout",
                "a descriptor needs a file: standard input and output are for the data");
        require(!*path || (*path != options.file && *path != options.output),
                "a descriptor cannot have the same path as the data");
    }
}

} // namespace

void Options::check() const
{
    const std::string transport = lower_case(transport_type);
    require(transport != "dc", "--transport-type DC exists only on mlx5 cards, on which cmxx has "
                               "never run; use RC");
    require(transport == "rc",
            fmt::format("--transport-type '{}' is not RC or DC", transport_type));
    require(!server_address_type || address_type() != AddressType::inferred,
            fmt::format("--server-addr-type '{}' is not ipv4, ipv6 or gid",
                        server_address_type.value_or("")));
    require(!gpu || pci_address(*gpu),
            fmt::format("--gpu '{}' is not a PCI address such as 0000:3b:00.0", gpu.value_or("")));
    for (const auto* value : {&file, &output, &device, &server_address, &local_descriptor,
                              &remote_descriptor, &resource_descriptor})
        require(*value != "", "a path, device or address is empty");
    check_data(*this);
    check_descriptors(*this);
}

Role Options::role() const
{
    switch (job) {
    case Job::send:
        return Role::send;
    case Job::receive:
        return Role::receive;
    case Job::write:
        return Role::write;
    case Job::read:
        return Role::read;
    default:
        return read_string || file ? Role::respond_to_read : Role::respond_to_write;
    }
}

const std::optional<std::string>& Options::text() const
{
    return job == Job::send ? send_string : job == Job::write ? write_string : read_string;
}

AddressType Options::address_type() const
{
    const std::string type = lower_case(server_address_type.value_or(""));
    return type == "ipv4"   ? AddressType::ipv4
           : type == "ipv6" ? AddressType::ipv6
           : type == "gid"  ? AddressType::gid
                            : AddressType::inferred;
}

} // namespace cmxx::transfer
