"""What findings in C++ say, where their traces lead, and code that must not cost too much."""

import fold

SLICED = """#include <memory>
struct Shape {
    ~Shape() = default;
    virtual int sides() = 0;
};
struct Square : Shape { int sides() override { return 4; } long width = 0; };
void first() { std::unique_ptr<Shape> shape(new Square); }
void second() { std::unique_ptr<Shape> shape(new Square); }
"""
RELOCKED = """#include <pthread.h>
void work();
void serve(pthread_mutex_t *mutex) {
    for (;;) {
        pthread_mutex_lock(mutex);
        work();
    }
}
"""
UNSET = """class Counter {
    int low, high, step;
  public:
    Counter()
        : low(0),
          high(9) {}
    bool fits() const { return low < step && step < high; }
};
"""
MISCOUNTED = """#include <cstdio>
void show(const char *name) {
    std::printf("%d %s",
                name);
}
"""
INVERTED = """#include <map>
int get(std::map<int, int> &table) {
    auto it = table.find(1);
    if (it == table.end()) table.erase(it);
    return 0;
}
"""


def scan(project, text):
    return fold.scan(project.write("a.cpp", text), processes=1, no_cache=True)


def steps(finding):
    return [(it.line, it.message) for it in finding.trace]


def test_one_base_without_a_virtual_destructor_is_one_finding(project):
    (finding,) = scan(project, SLICED).findings
    assert "it is a `Square`, and the destructor of `Shape` is not virtual" in finding.message
    assert (3, "`Shape` has no virtual destructor") in steps(finding)


def test_a_lock_from_the_last_iteration_shows_the_end_of_the_loop(project):
    (finding,) = scan(project, RELOCKED).findings
    assert (6, "it is still held here, and so in the next iteration") in steps(finding)


def test_an_unset_member_shows_where_to_set_it(project):
    (finding,) = scan(project, UNSET).findings
    assert finding.location.line == 6  # where its neighbour `high` is set


def test_a_missing_argument_is_one_finding(project):
    (finding,) = scan(project, MISCOUNTED).findings
    assert finding.message == "more `%` conversions than data arguments"


def test_an_overloaded_test_has_the_names_of_the_program(project):
    (finding,) = scan(project, INVERTED).findings
    assert finding.message.endswith("is `end()`, and is erased here")
    assert (4, "assuming `it == end()` is true") in steps(finding)


def test_methods_that_call_each_other_twice_are_read_once(project):
    chain = "".join(f"void f{n}() {{ f{n + 1}(); f{n + 1}(); }}\n" for n in range(40))
    text = (
        "class Deep { int a, b, c; public: Deep() : a(0), b(0) {}\n"
        f"int get() const {{ return c; }}\n{chain}void f40() {{ a = 1; }} }};\n"
    )
    assert [it.detector for it in scan(project, text).findings] == ["uninit"]


def test_invalidation_is_found_after_deeply_nested_loops(project):
    loops = "".join(f"for (int i{n} = 0; i{n} < count; i{n}++) " for n in range(9))
    text = (
        "#include <vector>\nvoid use(int);\nvoid walk(std::vector<int> &all, int count) {\n"
        f"{loops}use(count);\nint &first = all.front();\nall.push_back(1);\nuse(first);\n}}\n"
    )
    source = project.write("a.cpp", text)
    report = fold.scan(source, scope=[], detectors=["iterator-invalidation"], processes=1)
    assert report.coverage.cut_short == []
    assert [it.location.line for it in report.findings] == [7]
