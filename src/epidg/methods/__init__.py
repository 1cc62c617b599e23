"""The training methods, one in each file, and the names that a study calls them by."""

from epidg.methods.agg import AGG, ERM, SWAD, agg_loss, pooled_loss
from epidg.methods.boosting import Boosting
from epidg.methods.ccsa import CCSA
from epidg.methods.coral import CORAL
from epidg.methods.crossgrad import CrossGrad
from epidg.methods.d_mtae import DMTAE
from epidg.methods.dann import DANN
from epidg.methods.dica import DICA, UDICA
from epidg.methods.diwa import DiWA
from epidg.methods.domainbed import DomainBed
from epidg.methods.dsn import DSN
from epidg.methods.episodic import EpiC, EpiF, EpiFC, EpiFCR, EpiR
from epidg.methods.estimator import Estimator
from epidg.methods.fishr import Fishr
from epidg.methods.fusion import Fusion
from epidg.methods.group_dro import GroupDRO
from epidg.methods.irm import IRM
from epidg.methods.logistic import Logistic
from epidg.methods.lp_ft import LPFT
from epidg.methods.lre_svm import LRESVM
from epidg.methods.majority import Majority
from epidg.methods.metacnn import MetaCNN
from epidg.methods.metareg import MetaReg
from epidg.methods.method import Batch, Gradients, Losses, Member, Method, Step, by_source
from epidg.methods.mixstyle import MixStyle
from epidg.methods.mixup import Mixup
from epidg.methods.mldg import MLDG
from epidg.methods.mmd_aae import MMDAAE
from epidg.methods.pro_randconv import ProRandConv
from epidg.methods.randconv import RandConv
from epidg.methods.reptile import Reptile
from epidg.methods.rsc import RSC
from epidg.methods.sagm import SAGM
from epidg.methods.sam import SAM
from epidg.methods.settings import Combining, MethodSettings
from epidg.methods.tf_cnn import TFCNN
from epidg.methods.untrained import Untrained
from epidg.methods.vrex import VREx

METHODS: dict[str, type[Method]] = {
    "agg": AGG,
    "erm": ERM,
    "epi_f": EpiF,
    "epi_c": EpiC,
    "epi_r": EpiR,
    "epi_fc": EpiFC,
    "epi_fcr": EpiFCR,
    "dica": DICA,
    "udica": UDICA,
    "lre_svm": LRESVM,
    "d_mtae": DMTAE,
    "dsn": DSN,
    "tf_cnn": TFCNN,
    "ccsa": CCSA,
    "dann": DANN,
    "mldg": MLDG,
    "fusion": Fusion,
    "mmd_aae": MMDAAE,
    "reptile": Reptile,
    "crossgrad": CrossGrad,
    "metareg": MetaReg,
    "metacnn": MetaCNN,
    "randconv": RandConv,
    "pro_randconv": ProRandConv,
    "coral": CORAL,
    "groupdro": GroupDRO,
    "irm": IRM,
    "vrex": VREx,
    "fishr": Fishr,
    "mixup": Mixup,
    "mixstyle": MixStyle,
    "rsc": RSC,
    "swad": SWAD,
    "sam": SAM,
    "sagm": SAGM,
    "lp_ft": LPFT,
    "diwa": DiWA,
    "majority": Majority,
    "logistic": Logistic,
    "boosting": Boosting,
    "untrained": Untrained,
}

# These run an algorithm of another library. The study says which algorithm.
ADAPTERS: dict[str, type[Method]] = {"domainbed": DomainBed, "sklearn": Estimator}

__all__ = [
    "METHODS",
    "Batch",
    "Combining",
    "Gradients",
    "Losses",
    "Member",
    "Method",
    "MethodSettings",
    "Step",
    "agg_loss",
    "by_source",
    "pooled_loss",
]
