const C = {
  'src/greet.h': '#define GREETING "hello"\nconst char *greet(void);\n',
  'src/greet.c': '#include "greet.h"\nconst char *greet(void) { return GREETING; }\n',
  'src/check.c': `#include <stdio.h>
#include <string.h>
const char *greet(void);
int main(void) {
  puts(greet());
  return strncmp(greet(), "hello", 5) != 0;
}
`,
};

const JAVA_SOURCE = 'src/main/java/shop/Greeter.java';
const JAVA = {
  [JAVA_SOURCE]: 'package shop;\n\nclass Greeter {\n  static String greet() { return "hello"; }\n}\n',
  'src/test/java/shop/GreeterTest.java': `package shop;

public class GreeterTest {
  @org.junit.Test
  public void greets() { org.junit.Assert.assertTrue(Greeter.greet(), Greeter.greet().startsWith("hello")); }
}
`,
};

export const compiled = {
  cargo: {
    about: 'Cargo, with a crate from the registry and a build script',
    needs: ['cargo', 'cc'],
    fetch: 'cargo fetch',
    files: {
      '.gitignore': '/target\n',
      'Cargo.toml':
        '[package]\nname = "shop"\nversion = "1.0.0"\nedition = "2021"\n\n[dependencies]\nitoa = "=1.0.15"\n',
      'build.rs': `fn main() {
    println!("cargo:rerun-if-changed=build.rs");
    std::fs::write(std::env::var("OUT_DIR").unwrap() + "/count.rs", "const COUNT: u8 = 3;").unwrap();
}
`,
      'src/greet.rs': 'pub const GREETING: &str = "hello";\n',
      'src/main.rs': `mod greet;
include!(concat!(env!("OUT_DIR"), "/count.rs"));

fn line() -> String { format!("{} {}", greet::GREETING, itoa::Buffer::new().format(COUNT)) }

fn main() { println!("{}", line()) }

#[test]
fn greets() { assert!(line().starts_with("hello"), "{}", line()) }
`,
    },
    source: 'src/greet.rs',
    check: 'cargo test',
  },

  go: {
    about: 'Go, with a module from the proxy and cached test results',
    needs: ['go'],
    // The test fills Go's cache with the standard library, as any user's is.
    fetch: 'go mod tidy && go test ./...',
    files: {
      'go.mod': 'module example.invalid/shop\n\ngo 1.19\n\nrequire github.com/google/go-cmp v0.6.0\n',
      'greet.go': 'package shop\n\nfunc Greet() string { return "hello" }\n',
      'greet_test.go': `package shop

import (
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestGreet(t *testing.T) {
	if !cmp.Equal(Greet()[:5], "hello") {
		t.Fatal(Greet())
	}
}
`,
    },
    source: 'greet.go',
    check: 'go test ./...',
  },

  maven: {
    about: 'Maven and JUnit',
    needs: ['mvn', 'java'],
    fetch: 'mvn --batch-mode --quiet test',
    files: {
      '.gitignore': 'target\n',
      'pom.xml': `<project>
  <modelVersion>4.0.0</modelVersion>
  <groupId>shop</groupId><artifactId>shop</artifactId><version>1.0.0</version>
  <properties>
    <maven.compiler.source>11</maven.compiler.source><maven.compiler.target>11</maven.compiler.target>
    <project.build.sourceEncoding>UTF-8</project.build.sourceEncoding>
  </properties>
  <dependencies>
    <dependency><groupId>junit</groupId><artifactId>junit</artifactId><version>4.13.2</version><scope>test</scope></dependency>
  </dependencies>
</project>
`,
      ...JAVA,
    },
    source: JAVA_SOURCE,
    check: 'mvn --batch-mode --quiet test',
  },

  gradle: {
    about: "Gradle and JUnit, while the user's own daemon runs",
    needs: ['gradle', 'java'],
    fetch: 'gradle --no-daemon test',
    files: {
      '.gitignore': '.gradle\nbuild\n',
      'settings.gradle': "rootProject.name = 'shop'\n",
      'build.gradle': `plugins { id 'java' }
repositories { mavenCentral() }
dependencies { testImplementation 'junit:junit:4.13.2' }
test { testLogging { exceptionFormat = 'full' } }
`,
      ...JAVA,
    },
    source: JAVA_SOURCE,
    check: 'gradle test --console plain',
  },

  cmake: {
    about: 'CMake, with a `build/` that the user configured, and a change to a header',
    needs: ['cmake', 'make', 'cc'],
    install: 'cmake -S . -B build',
    files: {
      '.gitignore': 'build\n',
      'CMakeLists.txt': `cmake_minimum_required(VERSION 3.20)
project(shop C)
enable_testing()
add_executable(check src/check.c src/greet.c)
add_test(NAME greets COMMAND check)
`,
      ...C,
    },
    source: 'src/greet.h',
    check: 'cmake --build build && ctest --test-dir build --output-on-failure',
  },

  make: {
    about: 'Make, with objects and dependency files beside the source',
    needs: ['make', 'cc'],
    files: {
      '.gitignore': '*.o\n*.d\n/src/check\n',
      Makefile: `CFLAGS += -MMD
test: src/check
\tsrc/check
src/check: src/check.o src/greet.o
-include src/*.d
`,
      ...C,
    },
    source: 'src/greet.h',
    check: 'make test',
  },
};
