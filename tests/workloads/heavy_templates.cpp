// A workload for the C++ compiler itself: several seconds of instantiating and optimizing library templates, which
// gives a flat profile over thousands of functions, with stacks that are hundreds of frames deep.
//
//   g++ -E heavy_templates.cpp -o heavy_templates.ii
//   $(g++ -print-prog-name=cc1plus) -quiet -O2 heavy_templates.ii -o /dev/null
#include <future>
#include <iostream>
#include <iterator>
#include <map>
#include <regex>
#include <string>

template <typename Char> static std::size_t distinct_matches(const Char *pattern, const Char *text) {
    using String = std::basic_string<Char>;
    const String subject(text);
    const std::basic_regex<Char> expression(pattern);
    std::map<String, int> counts;
    using Matches = std::regex_iterator<typename String::const_iterator>;
    for (Matches match(subject.begin(), subject.end(), expression); match != Matches(); ++match)
        counts[match->str()]++;
    return counts.size();
}

int main() {
    auto narrow = std::async(distinct_matches<char>, "[a-z]+", "to be or not to be");
    auto wide = std::async(distinct_matches<wchar_t>, L"[0-9]+", L"1 1 2 3 5");
    std::cout << narrow.get() << ' ' << wide.get() << '\n';
}
