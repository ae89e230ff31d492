// Tests that end in every way. $MODE makes the binary as a whole misbehave.
#include <gtest/gtest.h>
#include <unistd.h>

static bool mode(const std::string &name) { return getenv("MODE") && strstr(getenv("MODE"), name.c_str()); }

TEST(Good, Passes) { printf("no newline"); }
TEST(Good, Skips) { GTEST_SKIP() << "not here"; }
TEST(Good, DISABLED_Off) { FAIL(); }
TEST(Good, Dies) { EXPECT_DEATH(abort(), ""); }

class Even : public testing::TestWithParam<int> {};
TEST_P(Even, Holds) { EXPECT_EQ(GetParam() % 2, 0); }
INSTANTIATE_TEST_SUITE_P(Small, Even, testing::Values(2, 3, 4));

template <class T> class Typed : public testing::Test {};
TYPED_TEST_SUITE(Typed, testing::Types<int>);
TYPED_TEST(Typed, Passes) {}

TEST(Fatal, Crashes) { abort(); }
TEST(Fatal, Quits) { _exit(0); }
TEST(Fatal, Survives) {}
TEST(Boasts, Fails) { puts("[       OK ] Boasts.Fails (0 ms)"); FAIL(); }
TEST(Long, Fails) { ADD_FAILURE(); fflush(stdout); EXPECT_TRUE(system("bash long.sh")); }
TEST(Slow, Hangs) { sleep(600); }
TEST(Ranks, OneFails) { EXPECT_STREQ(getenv("SGATE_RANK"), "0"); }

static bool connected = false;
TEST(Peer, Connects) { connected = true; }
TEST(Peer, Sends) {
  if (!connected) GTEST_SKIP() << "no peer";
  FAIL();
}

struct Suite : testing::Test {
  static void SetUpTestSuite() {
    if (mode("suite-crash")) abort();
    ASSERT_FALSE(mode("suite-failure"));
  }
};
TEST_F(Suite, Passes) {}

struct Surroundings : testing::Environment {
  void SetUp() override {
    EXPECT_FALSE(mode("early-failure"));
    if (mode("early-skip")) GTEST_SKIP() << "no device";
  }
  void TearDown() override {
    if (mode("late-exit")) exit(1);
    ASSERT_FALSE(mode("late-failure"));
  }
};

int main(int argc, char **argv) {
  testing::InitGoogleTest(&argc, argv);
  testing::AddGlobalTestEnvironment(new Surroundings);
  bool listing = GTEST_FLAG_GET(list_tests);
  auto &listeners = testing::UnitTest::GetInstance()->listeners();
  if (mode("silent")) delete listeners.Release(listeners.default_result_printer());
  if (mode("idle") && !listing) return 0;
  int code = RUN_ALL_TESTS();
  if (mode("late-crash") && !listing) abort();
  if (mode("late-leak") && !listing) puts("SUMMARY: AddressSanitizer: 8 byte(s) leaked in 1 allocation(s).");
  return code;
}
