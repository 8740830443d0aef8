// Writes objects.root, with branch types that uproot cannot write: root -l -b -q create_objects.C
// The committed file is from ROOT 6.40.00.
struct Lepton {
    float pt;
    int charge;
};

void create_objects() {
    TFile file("objects.root", "recreate");
    TTree tree("events", "");
    Lepton mu, el;
    struct { double energy; int hits; float position[2]; } cluster;
    Double32_t packed;
    Float16_t half;
    int unfilled = 0;
    tree.Branch("mu", &mu);
    tree.Branch("el", &el);
    tree.Branch("cluster", &cluster, "energy/D:hits/I:position[2]/F");
    tree.Branch("packed", &packed, "packed/d[0,16,16]");
    tree.Branch("half", &half, "half/f");
    for (int i = 0; i < 3; ++i) {
        mu = {1.0f + i, 1};
        el = {10.0f + i, -1};
        cluster = {0.5 + i, i, {0, 0}};
        packed = 2.0 * i;
        half = 0.25f * i;
        tree.Fill();
    }
    tree.Branch("unfilled", &unfilled);
    tree.Write();
}
