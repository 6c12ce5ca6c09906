"""What is changed in Kubernetes 1.20's source before it is compiled. No assertion is changed."""

import re
from dataclasses import dataclass
from pathlib import Path

from cluster import ClusterError


@dataclass(frozen=True)
class Edit:
    """Replaces every match of a regular expression, in which a dot also matches a newline."""

    file: str
    pattern: str
    replacement: str

    def apply(self, source: Path) -> None:
        path = source / self.file
        text, count = re.subn(self.pattern, self.replacement, path.read_text(), flags=re.DOTALL)
        if count == 0:
            raise ClusterError(f"nothing in {self.file} matches {self.pattern!r}; the edits are "
                               "for the source package of Debian 12, which has Kubernetes 1.20")
        path.write_text(text)


EDITS = (
    # EndpointSlices, PodDisruptionBudgets and CronJobs are now served only as v1.
    *(Edit(f"staging/src/k8s.io/api/{group}/v1beta1/register.go", 'Version: "v1beta1"',
           'Version: "v1"') for group in ("batch", "discovery", "policy")),
    # A service account no longer gets a token Secret, so it is ready as soon as it exists.
    Edit("test/e2e/framework/util.go", r"len\(t\.Secrets\) > 0", "t != nil"),
    # A DaemonSet's revision is compared byte for byte, and the server no longer writes this null.
    Edit("pkg/controller/daemon/update.go", r"bytes\.Equal\(patch, ",
         'bytes.Equal(bytes.Replace(patch, []byte(`"creationTimestamp":null,`), nil, 1), '),
    # Each test of this group would first fetch a page from the Internet, and then not use it.
    Edit("test/e2e/network/networking.go",
         r'\t"net/http"\n|\tginkgo\.BeforeEach\(func\(\) \{\n[^}]*http\.Get\(.*?\n\t\}\)\n', ""),
    # The manifests are read from --repo-root. Compiling them in would need a code generator.
    Edit("test/e2e/e2e_test.go",
         r'\t"[^"\n]*/e2e/generated"\n|'
         r'\ttestfiles\.AddFileSource\(testfiles\.Bindata.*?\}\)\n', ""),
    # These packages have none of the chosen tests, and would only lengthen the build.
    Edit("test/e2e/e2e_test.go",
         r'\t_ "[^"\n]*/e2e/(apimachinery|autoscaling|cloud|instrumentation|lifecycle|ui|windows)'
         r'[^"\n]*"\n', ""),
    Edit("test/e2e/e2e.go", r'\t_ "[^"\n]*/framework/providers/\w+"\n', ""),
    # Nor have these 4,500 tests of storage drivers, and declaring them takes each process a second.
    *(Edit(f"test/e2e/storage/{name}_volumes.go", r"(range \w+estDrivers) ", r"\1[:0] ")
      for name in ("csi", "in_tree")),
)
