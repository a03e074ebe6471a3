"""Every layout that can be read: the files that give it away, and its reader."""

from dataclasses import dataclass

from melmill.corpora import festvox
from melmill.corpora.corpus import Reader
from melmill.corpora.listing import Listing


@dataclass(frozen=True)
class Layout:
    """`marks` matches, in lower case, the end of the path of each file that `read` is to be given."""

    marks: str
    read: Reader


LAYOUTS = {
    "ljspeech": Layout(r"metadata\.(csv|tsv|txt)", Listing()),
    "festvox": Layout(r"txt\.done\.data", festvox.read),
    "diffsinger": Layout(r"transcriptions\.csv", Listing()),
}
