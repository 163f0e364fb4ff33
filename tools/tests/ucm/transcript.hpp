// SPDX-License-Identifier: GPL-2.0
/// What a walk has seen, less what is rightly random: handles, ephemeral ports, PSNs, and the flow
/// labels that follow from ephemeral ports.
#pragma once

#include "channel.hpp"

#include <map>

namespace cmxx::ucm {

/// A response, and the bytes after it. Those that the kernel leaves alone keep their filling.
union Response {
    static constexpr uint8_t filling = 0xa5;

    Response() { memset(this, filling, sizeof(*this)); }

    uint32_t number;
    Event event;
    rdma_ucm_query_route_resp route;
    rdma_ucm_query_addr_resp addresses;
    ib_uverbs_qp_attr qp;
    struct {
        uint32_t count;
        uint32_t reserved;
        ib_path_rec_data records[2];
    } paths;
    uint8_t bytes[512];
};

class Transcript {
public:
    /// `ports` are the ones that the walk connects to.
    explicit Transcript(std::vector<uint16_t> ports) : ports_(std::move(ports)) {}

    void note(const std::string& line) { text_ += line + '\n'; }
    const std::string& text() const { return text_; }

    // Each gives every byte that is not zero, as offset=hex, and how many bytes were written.

    std::string route(Response response) const;
    static std::string addresses(Response response);
    std::string paths(Response response) const;
    std::string qp(Response response);
    /// Without the handle. `is_datagram` says which parameters it has.
    std::string event(Response response, bool is_datagram) const;

private:
    uint32_t steady_label(uint32_t label) const;
    uint32_t steady_psn(uint32_t psn);

    std::vector<uint16_t> ports_;
    std::map<uint32_t, uint32_t> psns_;
    std::string text_;
};

} // namespace cmxx::ucm
