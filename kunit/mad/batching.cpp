// SPDX-License-Identifier: GPL-2.0
/// A corked port holds its packets, so that they leave together.
#include "kunit/mad/consumer.hpp"

using namespace cmxx;
using namespace cmxx::test;

TEST(a_cork_that_nobody_removes_gives_way)
{
    const auto cm = MUST(start_listening<FakeInfiniband>());
    const Ends ends = MUST(cm->accept(cm->request()));
    cmxx_ib_cm_cork(cm->device, 1);
    // Nothing repeats an RTU, so no full batch can push it out.
    ASSERT_EQ(ib_send_cm_rtu(ends.active, nullptr, 0), 0);
    EXPECT(cm->sends(Attribute::rtu, 1));
}

TEST(a_device_can_go_while_it_is_corked)
{
    const auto cm = MUST(start<FakeInfiniband>());
    cmxx_ib_cm_cork(cm->device, 1);
    cm->destroy(MUST(cm->call(cm->request())));
    cm->remove();
    EXPECT(cm->latest(Attribute::req).count >= 1);
}

SUITE("ib_cm_batching");
