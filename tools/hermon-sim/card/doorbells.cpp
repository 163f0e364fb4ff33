// SPDX-License-Identifier: GPL-2.0
#include "card/doorbells.hpp"

namespace cmxx::sim {
namespace {

namespace uar = prm::uar;

constexpr u32 first_blueflame = limits::uar_pages * prm::page_size;

} // namespace

void Doorbells::write(Hca& hca, u32 offset, Be32 word)
{
    if (offset >= first_blueflame) {
        write_blueflame(hca, offset - first_blueflame, word);
        return;
    }

    Counters& counters = hca.board.slot.counters;
    const u32 page = offset / prm::page_size;
    const u32 within = offset % prm::page_size;
    if (within == uar::send_doorbell) {
        counters.add("doorbells.send");
        hca.active_qp(std::bit_cast<prm::SendDoorbell>(word).qpn).ring_doorbell(page);
    } else if (within == uar::cq_doorbell) {
        cq_first_halves_[page] = word;
    } else if (within == uar::cq_doorbell + sizeof word) {
        counters.add("doorbells.cq");
        const auto first = cq_first_halves_.extract(page);
        insist(!first.empty(), Violation::order, "the second half of a CQ doorbell came alone");
        const auto doorbell = std::bit_cast<prm::CqDoorbell>(std::array{first.mapped(), word});
        hca.cqs.get(doorbell.cqn)->ring(page, doorbell);
    } else {
        const u32 eqn =
            page * uar::eqs_per_page + within / uar::eq_doorbell_stride % uar::eqs_per_page;
        insist(offset == uar::eq_doorbell(eqn), Violation::bounds, "there is no doorbell here");
        counters.add("doorbells.eq");
        hca.eqs.get(eqn)->ring(std::bit_cast<prm::EqDoorbell>(word));
    }
}

/// The hardware may ignore the copy and fetch the WQE from its ring. The model always does.
void Doorbells::write_blueflame(Hca& hca, u32 offset, Be32 word)
{
    Flame& flame = flames_[offset / limits::blueflame_buffer_size];
    const u32 index = offset % limits::blueflame_buffer_size / sizeof word;
    if (flame.words_seen >> index & 1)
        flame = {}; // the last one was abandoned
    flame.words_seen |= 1ULL << index;
    if (index < flame.control.size())
        flame.control[index] = word;

    const auto control = std::bit_cast<prm::ControlSegment>(flame.control);
    const u32 size = max<u32>(control.size * prm::wqe_size_unit, 1);
    const u32 blocks = (size + prm::blueflame_block - 1) / prm::blueflame_block;
    const u32 needed = min(blocks * prm::blueflame_block, limits::blueflame_buffer_size);
    if (std::countr_one(flame.words_seen) * sizeof word < needed)
        return;

    flame = {};
    hca.board.slot.counters.add("doorbells.blueflame");
    hca.active_qp(control.blueflame_qpn).ring_doorbell(offset / prm::page_size);
}

} // namespace cmxx::sim
