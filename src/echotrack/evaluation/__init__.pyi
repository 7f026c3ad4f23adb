from .distances import Gospa as Gospa
from .distances import gospa as gospa
from .distances import ospa as ospa
from .scores import Scores as Scores
from .scores import evaluate as evaluate
from .studies import pd_study as pd_study
from .studies import pfa_study as pfa_study
from .studies import tracking_study as tracking_study
